package proc

import "github.com/prometheus/procfs"

// Memory returns the resident bytes of the process and of all that it has started.
func (p *Process) Memory() (total int64) {
	for _, pid := range findTagged(p.tag) {
		// Either call fails only for a process that has just gone.
		if process, err := procfs.NewProc(pid); err == nil {
			stat, _ := process.Stat()
			total += int64(stat.ResidentMemory())
		}
	}
	return total
}
