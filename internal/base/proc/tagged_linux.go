package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

func findTagged(prefix string) []int {
	entries, _ := os.ReadDir("/proc") // With no /proc, process groups are all there is.
	var pids []int
	// One read must get them all, or an exec could come between two.
	env := bytes.NewBuffer(make([]byte, 0, 64<<10))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		readVariables(env, "/proc/"+entry.Name(), time.Now().Add(time.Second))
		if hasTag(env.Bytes(), prefix) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// readVariables waits for a process that is amid an exec, when it shows none. That is
// just where `setsid server &` tends to be as its shell exits.
func readVariables(into *bytes.Buffer, dir string, deadline time.Time) {
	for ; ; time.Sleep(100 * time.Microsecond) {
		// The try after the time is up still counts, in case this process was held up until then.
		isLastTry := time.Now().After(deadline)
		into.Reset()
		f, err := os.Open(dir + "/environ")
		if err != nil {
			return // It is gone, or another user's.
		}
		n, err := into.ReadFrom(f)
		f.Close()
		if n > 0 || err != nil || isLastTry || hasNoVariables(dir) {
			return
		}
	}
}

// hasNoVariables holds for a process with no memory, and for a loaded program that was given none.
func hasNoVariables(dir string) bool {
	// The numbers of proc_pid_stat(5).
	const first, vsize, startCode, envStart, envEnd = 3, 23, 26, 50, 51
	stat, _ := os.ReadFile(dir + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	field := func(n int) string { return fields[n-first] }
	return len(fields) <= envEnd-first || field(vsize) == "0" || field(startCode) != "0" && field(envStart) == field(envEnd)
}
