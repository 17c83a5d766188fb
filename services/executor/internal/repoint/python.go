package repoint

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
)

var (
	// A .pth file lists directories to import from.
	importRoot = regexp.MustCompile(`(?m)^(/.*?)\r?$`)
	// Setuptools' finder maps each package to its own directory.
	mappedPackage = regexp.MustCompile(`'\w+': '(/[^']*)/[^'/]*'`)
)

// shadowEditableInstalls deals with a Python outside the tree that has the tree
// installed as editable. It is not ours to rewrite, but PYTHONPATH comes first.
func (m Move) shadowEditableInstalls(env environ.Env) environ.Env {
	var roots []string
	for _, bin := range filepath.SplitList(env.Get("PATH")) {
		for pattern, re := range map[string]*regexp.Regexp{"*.pth": importRoot, "__editable__*.py": mappedPackage} {
			files, _ := filepath.Glob(filepath.Join(bin, "..", "lib", "python3*", "site-packages", pattern))
			for _, file := range files {
				text, _ := os.ReadFile(file) // Python could not read it either.
				for _, match := range re.FindAllStringSubmatch(string(text), -1) {
					if moved := m.Text(match[1]); moved != match[1] {
						roots = append(roots, moved)
					}
				}
			}
		}
	}
	if len(roots) == 0 {
		return env
	}
	slices.Sort(roots)
	roots = append(filepath.SplitList(env.Get("PYTHONPATH")), slices.Compact(roots)...)
	return env.With("PYTHONPATH=" + strings.Join(roots, string(filepath.ListSeparator)))
}
