package npmruntime

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/agents"
)

// Condition is the state of a package's tree.
type Condition struct {
	Installed bool
	// Damage is nil for a tree in which nothing is seen to be missing.
	Damage error
	// ScriptRemedy is set if the program is a stub that the user's settings would
	// make again. It says which to change.
	ScriptRemedy string
	// NodeRange is the versions of Node.js that the installed package says it takes, if any.
	NodeRange string
}

// Inspect looks at a package's tree in the shared cache, and changes nothing there.
func (r *Runtimes) Inspect(ctx context.Context, env environ.Env, pkg agents.Package) (Condition, error) {
	s, err := r.currentSettings(ctx, env)
	if err != nil {
		return Condition{}, asFault(err, pkg, 1)
	}
	t := treeIn(s.Cache, pkg)
	if !t.exists() {
		return Condition{}, nil
	}
	m, _ := readManifest(t.packageDir()) // If this fails, so does the inspection.
	condition := Condition{Installed: true, Damage: t.inspect(), NodeRange: m.Engines["node"]}
	if errors.Is(condition.Damage, errStub) {
		condition.ScriptRemedy = scriptPolicyFor(pkg, s, env).remedy
	}
	return condition, nil
}

type manifest struct {
	Bin                  json.RawMessage   `json:"bin"`
	Dependencies         map[string]string `json:"dependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`
	Engines              map[string]string `json:"engines"`
	Scripts              map[string]string `json:"scripts"`
}

func readManifest(dir string) (m manifest, err error) {
	data, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &m)
	}
	// Old packages have odd values here, which npm passes over too.
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); odd {
		err = nil
	}
	return m, err
}

func (t tree) packageDir() string { return filepath.Join(t.dir, "node_modules", t.pkg.Name) }

// findBin chooses the program that npx would: the only one, or else the one
// named like the package.
func (t tree) findBin() (string, error) {
	m, err := readManifest(t.packageDir())
	if err != nil {
		return "", &failure{cause: damagedTree, output: []byte("its package.json is missing or unreadable")}
	}
	name := path.Base(t.pkg.Name)
	var only string
	var bins map[string]string
	if json.Unmarshal(m.Bin, &bins) != nil && json.Unmarshal(m.Bin, &only) == nil {
		bins = map[string]string{name: only}
	}
	if targets := slices.Compact(slices.Sorted(maps.Values(bins))); len(targets) == 1 {
		name = path.Base(slices.Min(slices.Collect(maps.Keys(bins))))
	} else if bins[name] == "" {
		return "", &failure{cause: agentCrash}
	}
	if _, err := environ.Env(nil).LookPath(filepath.Join(t.binDir(), name), ""); err != nil {
		return "", &failure{cause: damagedTree, output: []byte("its program " + name + " is missing or cannot be run")}
	}
	return name, nil
}

// checkRecords reports a manifest or a lock file of the tree's own that is there,
// but is not a JSON object. A power cut or a full disk leaves them so.
func (t tree) checkRecords() error {
	for _, name := range []string{"package.json", "package-lock.json", "node_modules/.package-lock.json"} {
		data, err := os.ReadFile(filepath.Join(t.dir, name))
		if err != nil {
			continue
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &fields) != nil || fields == nil {
			return fmt.Errorf("its own %s is empty or not JSON", name)
		}
	}
	return nil
}

var errStub = errors.New("its program is a stub, because its install script has not run")

// inspect returns the first thing that the tree lacks, or nil.
func (t tree) inspect() error {
	if known, loss := t.checkInventory(); known {
		return loss
	}
	// npm writes this last, after the install scripts.
	if _, err := readManifest(t.dir); err != nil {
		return cmp.Or(t.checkRecords(), errors.New("its install did not finish"))
	}
	bin, err := t.findBin()
	if f, failed := errors.AsType[*failure](err); failed && f.cause == damagedTree {
		return errors.New(string(f.output))
	}
	if err == nil && t.isStub(bin) {
		return errStub
	}
	return t.inspectPackage(t.packageDir(), map[string]bool{})
}

func (t tree) inspectPackage(dir string, seen map[string]bool) error {
	if seen[dir] {
		return nil
	}
	seen[dir] = true
	m, err := readManifest(dir)
	if err != nil {
		return fmt.Errorf("the package.json of %s is missing or unreadable", filepath.Base(dir))
	}
	var wanted []string
	hasOne := false
	all := slices.Concat(slices.Sorted(maps.Keys(m.Dependencies)), slices.Sorted(maps.Keys(m.OptionalDependencies)))
	for _, name := range all {
		found := t.resolve(dir, name)
		if _, optional := m.OptionalDependencies[name]; optional && isPlatformPackage(name, dir == t.packageDir()) {
			wanted, hasOne = append(wanted, name), hasOne || found != ""
		} else if !optional && found == "" {
			return fmt.Errorf("its dependency %s is missing", name)
		}
		if found != "" {
			if err := t.inspectPackage(found, seen); err != nil {
				return err
			}
		}
	}
	// There may be one for each C library, of which npm installs one.
	if len(wanted) > 0 && !hasOne {
		return fmt.Errorf("its package for this platform, %s, is missing", wanted[0])
	}
	return nil
}

// resolve finds a dependency as Node.js would, or returns "".
func (t tree) resolve(from, name string) string {
	for dir := from; paths.Within(t.dir, dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, "node_modules", name)); err == nil && info.IsDir() {
			return filepath.Join(dir, "node_modules", name)
		}
	}
	return ""
}

var (
	anyPlatform  = regexp.MustCompile(`\b(linux(musl)?|darwin|macos|win32|windows|android|freebsd|wasm32|fsevents)\b`)
	thisPlatform = regexp.MustCompile(`\b(` + map[string]string{"linux": "linux(musl)?", "darwin": "darwin|macos", "windows": "win32|windows"}[runtime.GOOS] +
		`)\b.*\b(` + map[string]string{"amd64": "x64|amd64|x86_64", "arm64": "arm64|aarch64"}[runtime.GOARCH] + `)\b`)
)

// isPlatformPackage goes by an optional dependency's name. Libraries have many
// that they do without, but an agent's own is taken to be needed.
func isPlatformPackage(name string, agentsOwn bool) bool {
	return thisPlatform.MatchString(name) || agentsOwn && !anyPlatform.MatchString(name)
}
