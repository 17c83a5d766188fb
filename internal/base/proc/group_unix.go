//go:build unix

package proc

import (
	"os"
	"syscall"
)

// Shell returns the arguments that run a command line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// Detached gives a child a session of its own. One signal then reaches all that
// it started, and with no terminal it cannot hang on a hidden prompt.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func takeTerminal(attr *syscall.SysProcAttr) { attr.Setctty = true }

// group is a child's process group.
type group struct{ leader int }

func newGroup(p *os.Process, _ bool) group { return group{p.Pid} }

// Signalling fails only when the group is gone, which is the aim.

func (g group) terminate() { _ = syscall.Kill(-g.leader, syscall.SIGTERM) }

func (g group) kill() { _ = syscall.Kill(-g.leader, syscall.SIGKILL) }

func (group) close() {}
