package proc

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

var shell = sync.OnceValue(func() string { return findShell(exec.LookPath) })

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{shell(), "-c", line} }

// Detached keeps the console's Ctrl-C from a child, and its prompts from the console.
func Detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// takeTerminal is never reached: Windows has no terminals to open.
func takeTerminal(*syscall.SysProcAttr) {}

// group is a job object, which holds a child and all that it starts from then on.
type group struct {
	child *os.Process
	// job is 0 if it could not be made. The child alone is then ended.
	job windows.Handle
}

// newGroup has the job end when this process dies, unless its helpers are to stay.
func newGroup(p *os.Process, keepHelpers bool) group {
	g := group{child: p}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return g
	}
	if !keepHelpers {
		var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
		// Without it the job can still be ended on purpose.
		_, _ = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	}
	g.job = job
	// If this fails the child has gone already, or kill still ends it.
	_ = p.WithHandle(func(handle uintptr) { _ = windows.AssignProcessToJobObject(job, windows.Handle(handle)) })
	return g
}

// terminate cannot ask: a process with no console gets no Ctrl-C.
func (g group) terminate() { g.kill() }

// Ending a process fails only when it is gone, which is the aim.
func (g group) kill() {
	_ = windows.TerminateJobObject(g.job, 1)
	_ = g.child.Kill()
}

func (g group) close() { _ = windows.CloseHandle(g.job) }
