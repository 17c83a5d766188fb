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
	importRoot = regexp.MustCompile(`(?m)^((?:/|[A-Za-z]:).*?)\r?$`)
	// Setuptools' finder maps each package to its own directory.
	mappedPackage = regexp.MustCompile(`'\w+': '((?:/|[A-Za-z]:)[^']*?)(?:/|\\\\)[^'/\\]*'`)
)

// shadowEditableInstalls deals with a Python outside the tree that has the tree
// installed as editable. It is not ours to rewrite, but PYTHONPATH comes first.
func (m Move) shadowEditableInstalls(env environ.Env) environ.Env {
	var roots []string
	for _, bin := range filepath.SplitList(env.Get("PATH")) {
		for pattern, re := range map[string]*regexp.Regexp{"*.pth": importRoot, "__editable__*.py": mappedPackage} {
			for _, file := range sitePackages(bin, pattern) {
				text, _ := os.ReadFile(file) // Python could not read it either.
				for _, match := range re.FindAllStringSubmatch(string(text), -1) {
					if moved := m.Text(match[1]); moved != match[1] {
						roots = append(roots, strings.ReplaceAll(moved, `\\`, `\`))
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

// sitePackages returns the installed files that match a pattern, for the Python in a folder of PATH.
func sitePackages(bin, pattern string) (files []string) {
	// The last two are Windows's, for a virtual environment and for an installation.
	for _, lib := range []string{"../lib/python3*", "../Lib", "Lib"} {
		found, _ := filepath.Glob(filepath.Join(bin, lib, "site-packages", pattern))
		files = append(files, found...)
	}
	return files
}
