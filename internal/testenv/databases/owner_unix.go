//go:build unix

package databases

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// dropRoot gives a command and its directory to nobody, since PostgreSQL refuses to run as root.
func dropRoot(t testing.TB, cmd *exec.Cmd) {
	const nobody = 65534
	if os.Getuid() != 0 {
		return
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := os.Chown(cmd.Dir, nobody, nobody); err != nil {
		t.Fatal(err)
	}
}
