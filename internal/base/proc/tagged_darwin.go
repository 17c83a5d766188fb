package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

func findTagged(prefix string) (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid()) // With no list, process groups are all there is.
	for _, p := range all {
		pid := int(p.Proc.P_pid)
		// It fails for a process that has gone.
		raw, _ := unix.SysctlRaw("kern.procargs2", pid)
		if pid != os.Getpid() && hasTag(variablesInProcArgs(raw), prefix) {
			pids = append(pids, pid)
		}
	}
	return pids
}
