package scratch

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

// A larger file is no script or setting that a package manager wrote.
const maxRepointed = 8 << 20

// namesItsTree reports whether p is a file into which a package manager writes
// the absolute path of the tree. Left so, it would run the live tree's code.
func namesItsTree(root, p string) bool {
	dir, name := path.Dir(p), path.Base(p)
	switch path.Base(dir) {
	case "bin", "Scripts":
		_, err := os.Lstat(filepath.Join(root, path.Dir(dir), "pyvenv.cfg"))
		return err == nil
	case "site-packages":
		return path.Ext(name) == ".pth" || path.Ext(name) == ".egg-link" || strings.Contains(name, "_editable_")
	case ".bin":
		return path.Base(path.Dir(dir)) == "node_modules"
	case "node_modules":
		return name == ".modules.yaml" || strings.HasPrefix(name, ".pnpm-workspace-state")
	}
	return name == "pyvenv.cfg" || name == "direct_url.json" && path.Ext(dir) == ".dist-info"
}

// linkInCopy returns the target that the link at p needs in the copy: the same
// place in the copy if it led into the live tree, and else its old target.
func linkInCopy(m repoint.Move, p, target string) string {
	if staysInTree(p, target) {
		return target
	}
	abs := absTarget(m.From, p, target)
	if moved, inside := relocate(m, abs); inside {
		return moved
	}
	// It may reach the live tree by another name, as /tmp does on macOS.
	if resolved, err := paths.Canonical(abs); err == nil {
		if moved, inside := relocate(m, resolved); inside {
			return moved
		}
	}
	return abs
}

// staysInTree reports whether the link at p is right as it is, wherever its tree lies.
func staysInTree(p, target string) bool {
	return !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(path.Dir(p), target))
}

// linkInLive returns the target that a link made in the copy needs in the live tree.
func linkInLive(m repoint.Move, target string) string {
	moved, _ := relocate(m.Back(), target)
	return moved
}

// leadsOut reports whether the link at p in the copy leaves the tree, by itself
// or through other links.
func leadsOut(m repoint.Move, p, target string) bool {
	abs := absTarget(m.To, p, target)
	if resolved, err := paths.Canonical(abs); err == nil {
		abs = resolved
	}
	inside := paths.Within(m.To, abs) || filepath.IsAbs(target) && paths.Within(m.From, abs)
	return !inside
}

// absTarget does not clean the target: ".." after a link is not what it seems.
func absTarget(root, p, target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(root, path.Dir(p)) + string(filepath.Separator) + target
}

func relocate(m repoint.Move, p string) (moved string, inside bool) {
	rel, err := filepath.Rel(m.From, p)
	if err != nil || !filepath.IsLocal(rel) {
		return p, false
	}
	return filepath.Join(m.To, rel), true
}
