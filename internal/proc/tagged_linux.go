package proc

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

// killTagged kills every process whose tag begins with prefix. It looks again
// until it finds none, since one may fork between a look and a signal.
func killTagged(prefix string) {
	for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		pids := findTagged(prefix)
		if len(pids) == 0 {
			return
		}
		for _, pid := range pids {
			// If it leads a group, that holds its children that cleared their variables.
			_ = syscall.Kill(-pid, syscall.SIGKILL)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func findTagged(prefix string) []int {
	needle := []byte("\x00" + TagVariable + "=" + prefix)
	entries, _ := os.ReadDir("/proc") // With no /proc, process groups are all there is.
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		env, err := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if err == nil && (bytes.Contains(env, needle) || bytes.HasPrefix(env, needle[1:])) {
			pids = append(pids, pid)
		}
	}
	return pids
}
