package tree

import (
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
)

// IsGit reports whether a name is .git on any file system.
func IsGit(name string) bool { return strings.EqualFold(name, ".git") }

// Writable reports whether p lies below the root and outside every .git.
func Writable(p string) bool {
	return p != "." && p == path.Clean(p) && filepath.IsLocal(p) && !paths.InGit(p)
}

// Parents yields the directories between the root and p, outermost first.
func Parents(p string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(p) {
			if p[i] == '/' && !yield(p[:i]) {
				return
			}
		}
	}
}

// Set is a set of paths.
type Set map[string]bool

// SetOf returns the set of some paths.
func SetOf(paths []string) Set {
	s := make(Set, len(paths))
	for _, p := range paths {
		s[p] = true
	}
	return s
}

// Covers reports whether p or one of its parents is in the set.
func (s Set) Covers(p string) bool {
	for parent := range Parents(p) {
		if s[parent] {
			return true
		}
	}
	return s[p]
}

// AddParents adds the directories that lead to p.
func (s Set) AddParents(p string) {
	for parent := range Parents(p) {
		s[parent] = true
	}
}

// List names the first few paths, for a message.
func List(paths []string) string {
	const most = 10
	var quoted []string
	for _, p := range paths[:min(len(paths), most)] {
		quoted = append(quoted, strconv.Quote(p))
	}
	list := strings.Join(quoted, ", ")
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", list, len(paths)-most)
	}
	return list
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Quote writes any bytes as the quoted string that git reads.
func Quote(s string) string { return `"` + escaper.Replace(s) + `"` }
