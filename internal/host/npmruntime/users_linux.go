package npmruntime

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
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
		links, _ := filepath.Glob(filepath.Join(dir, "fd", "*"))
		if t.isNamedIn(strings.Split(string(read("cmdline")), "\x00")) ||
			bytes.Contains(read("environ"), []byte(installingVariable+"="+t.dir+"\x00")) ||
			bytes.Contains(read("maps"), []byte(" "+t.dir+"/")) ||
			slices.ContainsFunc(append(links, filepath.Join(dir, "cwd")), func(link string) bool {
				target, _ := os.Readlink(link)
				return filepath.IsAbs(target) && paths.Within(t.dir, target)
			}) {
			return pid
		}
	}
	return 0
}
