package npmruntime

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// installingVariable marks Recoup's own npx, which hides its arguments, in case
// it outlives the process that holds the lock for it.
const installingVariable = "RECOUP_NPM_TREE"

// isNamedIn reports whether a command line runs something from the tree, by any
// path to it, or is an npx that is about to.
func (t tree) isNamedIn(args []string) bool {
	if title := strings.Fields(strings.Join(args, " ")); len(title) > 2 && title[0] == "npm" && title[1] == "exec" && title[2] == t.pkg.String() {
		return true
	}
	self, err := os.Stat(t.dir)
	return err == nil && slices.ContainsFunc(args, func(arg string) bool {
		before, _, found := strings.Cut(arg, t.key)
		// The path may follow a flag, or other words of a shell's line.
		for i := range len(before) {
			if found && before[i] == filepath.Separator {
				if named, err := os.Stat(before[i:] + t.key); err == nil && os.SameFile(self, named) {
					return true
				}
			}
		}
		return false
	})
}
