package proc

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

// Shell returns the arguments that run a command line. Git for Windows brings sh.
func Shell(line string) []string { return []string{"sh", "-c", line} }

// Detached keeps the console's Ctrl-C from a child, and its prompts from the console.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// Ending a process fails only when it is gone, which is the aim.

func terminateGroup(p *os.Process) {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run()
}

func killGroup(p *os.Process) { _ = p.Kill() }
