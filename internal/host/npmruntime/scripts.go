package npmruntime

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/agents"
)

// firstNPMToAsk is the first release of npm that skips install scripts that nobody has approved.
const firstNPMToAsk = 12

// scriptPolicy is what becomes of the install script of an agent's own package.
type scriptPolicy struct {
	// approve is set if the user has no rule. Asking to run a package is then
	// taken as approval of its own script, though not of its dependencies'.
	approve bool
	// remedy is empty if the script runs. Else it says which setting to change.
	remedy string
}

func scriptPolicyFor(pkg agents.Package, s settings, env environ.Env) scriptPolicy {
	isOn := func(key string) bool {
		values := s.lookUp(env, key)
		return len(values) > 0 && values[len(values)-1] == "true"
	}
	allowed := s.lookUp(env, "allow-scripts")
	switch {
	case isOn("ignore-scripts"):
		return scriptPolicy{remedy: "turn off npm's ignore-scripts setting"}
	case s.NPMMajor < firstNPMToAsk, isOn("dangerously-allow-all-scripts"), lists(allowed, pkg):
		return scriptPolicy{}
	case len(allowed) > 0, isOn("strict-allow-scripts"):
		// A flag would replace the user's list, not add to it.
		return scriptPolicy{remedy: fmt.Sprintf("add %s to npm's allow-scripts setting", pkg.Name)}
	}
	return scriptPolicy{approve: true}
}

// lists reports whether allow-scripts covers a package. An entry is a name, or a
// name with exact versions, as in name@1.0.0||1.0.1.
func lists(values []string, pkg agents.Package) bool {
	for entry := range strings.SplitSeq(strings.Join(values, ","), ",") {
		entry = strings.ReplaceAll(entry, " ", "")
		versions, pinned := strings.CutPrefix(entry, pkg.Name+"@")
		if entry == pkg.Name || pinned && (versions == "*" || slices.Contains(strings.Split(versions, "||"), pkg.Version)) {
			return true
		}
	}
	return false
}

// mayNeedScript reports whether the package has an install script, and has never
// started from this tree. One that has started does without, or has had it run.
func (t tree) mayNeedScript() bool {
	if _, err := os.Stat(t.inventoryPath()); err == nil {
		return false
	}
	m, _ := readManifest(t.packageDir()) // Without one, no script is known.
	return m.Scripts["preinstall"]+m.Scripts["install"]+m.Scripts["postinstall"] != ""
}

// isStub reports whether a program is the placeholder that an install script
// should have replaced. That is text with no #! line, which the system cannot run.
func (t tree) isStub(bin string) bool {
	if runtime.GOOS == "windows" || !t.mayNeedScript() {
		return false
	}
	file, err := os.Open(filepath.Join(t.binDir(), bin))
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 512))
	return err == nil && !bytes.HasPrefix(start, []byte("#!")) && !bytes.Contains(start, []byte{0})
}
