package npmruntime

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/proc"
)

// findUser returns a process that can be seen to use the tree, or 0. What may
// not be read cannot be seen.
func (t tree) findUser() int {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		dir := filepath.Join("/proc", entry.Name())
		read := func(name string) []byte {
			data, _ := os.ReadFile(filepath.Join(dir, name))
			return data
		}
		if t.isNamedIn(strings.Split(string(read("cmdline")), "\x00")) ||
			bytes.Contains(read("environ"), []byte(installingVariable+"="+t.dir+"\x00")) ||
			bytes.Contains(read("maps"), []byte(" "+t.dir+"/")) ||
			slices.ContainsFunc(proc.OpenPaths(dir), func(open string) bool { return paths.Within(t.dir, open) }) {
			return pid
		}
	}
	return 0
}
