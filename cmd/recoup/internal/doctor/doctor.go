// Package doctor checks that this machine has what Recoup needs.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/statedir"
)

// Finding is the result of one check.
type Finding struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Found   string `json:"found"`
	// Advice is what to do, and empty if there is nothing.
	Advice string `json:"advice,omitempty"`

	// version is that of a program that was found.
	version string
}

// Examine runs every check. It installs and repairs nothing.
func Examine(ctx context.Context) []Finding {
	const getNode = "Install Node.js 20 or later, which brings npm. Only agents that are npm packages need it."
	node := program(ctx, "node", "node", []int{20, 0}, getNode)
	findings := []Finding{
		program(ctx, "git", "git", []int{2, 31}, "Install git 2.31 or later."),
		node,
		program(ctx, "npm", "npx", []int{10, 0}, getNode),
	}
	hasNPM := node.OK && findings[2].OK

	home, state := stateFolder()
	file, err := settings.Load()
	configuration := Finding{Subject: "settings", OK: true, Found: settings.Path()}
	if err != nil {
		file, configuration = &settings.File{}, Finding{Subject: "settings", Found: err.Error(), Advice: "Mend the file, or move it away."}
	} else if _, err := os.Stat(settings.Path()); err != nil {
		configuration.Found += " does not exist, and need not"
	}
	findings = append(findings, state, configuration)
	if state.OK {
		findings = append(findings, storeSize(home))
	}
	if !hasNPM || !state.OK {
		return findings
	}

	names := agents.Profiles()
	for name := range maps.Keys(file.Agents) {
		names = append(names, strings.ToLower(name))
	}
	slices.Sort(names)
	runtimes := npmruntime.New(home, proc.Standalone())
	for _, name := range slices.Compact(names) {
		f := profile(ctx, runtimes, file.Agent(name), node.version)
		f.Subject = name
		findings = append(findings, f)
	}
	return findings
}

var version = regexp.MustCompile(`(\d+)\.(\d+)\S*`)

func program(ctx context.Context, subject, name string, least []int, advice string) Finding {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := environ.Command(ctx, name, "--version")
	cmd.Dir, cmd.WaitDelay = os.TempDir(), time.Second
	out, err := cmd.Output()
	match := version.FindStringSubmatch(string(out))
	if errors.Is(err, exec.ErrNotFound) {
		return Finding{Subject: subject, Found: name + " is not on PATH", Advice: advice}
	} else if err != nil || match == nil {
		return Finding{Subject: subject, Found: fmt.Sprintf("%s does not say its version (%v)", cmd.Path, err), Advice: advice}
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	if slices.Compare([]int{major, minor}, least) < 0 {
		return Finding{Subject: subject, Found: match[0] + " is too old", Advice: advice}
	}
	return Finding{Subject: subject, OK: true, Found: match[0] + ", at " + cmd.Path, version: match[0]}
}

func stateFolder() (string, Finding) {
	home, err := statedir.Home()
	if err == nil {
		probe := filepath.Join(home, fmt.Sprint("doctor-", os.Getpid()))
		if err = atomicfile.Write(probe, make([]byte, 1<<20)); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return "", Finding{Subject: "state", Found: err.Error(), Advice: "Free some space there, or set RECOUP_HOME to a directory that you can write to."}
	}
	return home, Finding{Subject: "state", OK: true, Found: home + " can be written to"}
}
