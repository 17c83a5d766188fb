package taskroot

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// makeLink makes a junction, which unlike a symbolic link needs no privilege.
func makeLink(target, path string) error {
	cmd := exec.Command("cmd")
	// As variables, the paths are not read again by the shell.
	cmd.Env = append(os.Environ(), "RECOUP_LINK="+path, "RECOUP_TARGET="+target)
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /d /v:on /c mklink /J "!RECOUP_LINK!" "!RECOUP_TARGET!"`}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("linking %s: %w: %s", path, err, out)
	}
	return nil
}
