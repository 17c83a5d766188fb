//go:build !linux

package npmruntime

import (
	"context"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
)

// findUser returns a process whose command line names the tree, or 0. Windows
// has no ps, but refuses to rename a directory that is in use.
func (t tree) findUser() int {
	out, _ := environ.Command(context.Background(), "ps", "-axww", "-o", "pid=,command=").Output()
	for line := range strings.Lines(string(out)) {
		id, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pid, err := strconv.Atoi(id); err == nil && t.isNamedIn([]string{command}) {
			return pid
		}
	}
	return 0
}
