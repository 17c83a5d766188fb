//go:build linux || darwin

package proc

import (
	"syscall"
	"time"
)

// cleanupTime is how long a stray process has to clean up after itself.
const cleanupTime = 500 * time.Millisecond

// killTagged ends every process whose tag begins with prefix. Each is asked first,
// since git removes its lock files on SIGTERM and cannot on SIGKILL. It looks again
// until it finds none, since one may fork between a look and a signal.
func killTagged(prefix string) { killTaggedSince(prefix, time.Now()) }

func killTaggedSince(prefix string, began time.Time) {
	asked := map[int]bool{}
	for isLastRound := false; !isLastRound; {
		// The round after the time is up still kills, in case this process was held up until then.
		isLastRound = time.Since(began) > cleanupTime+grace
		pids := findTagged(prefix)
		if len(pids) == 0 {
			break
		}
		for _, pid := range pids {
			if time.Since(began) > cleanupTime {
				signalWithGroup(pid, syscall.SIGKILL)
			} else if !asked[pid] {
				asked[pid] = true
				signalWithGroup(pid, syscall.SIGTERM)
			}
		}
		time.Sleep(time.Millisecond)
	}
	// Children that cleared their variables cannot be found, and may have ignored SIGTERM.
	for pid := range asked {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
}

// signalWithGroup also signals the group that the process leads, if there is one.
func signalWithGroup(pid int, signal syscall.Signal) {
	_ = syscall.Kill(-pid, signal)
	_ = syscall.Kill(pid, signal)
}
