// Package proc runs child processes so that none outlives its purpose.
package proc

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/umask"
)

// TagVariable marks a child and, by inheritance, all that it starts. That
// finds the ones that left its process group, and those of a killed server.
const TagVariable = "RECOUP_PROCESS"

// grace is how long a process has between being asked to end and being killed.
const grace = 2 * time.Second

// Supervisor starts processes on behalf of one state directory.
type Supervisor struct {
	prefix string
}

// NewSupervisor kills what an earlier supervisor of the directory left running, and removes its temporary files.
// The caller must hold the directory's lock.
func NewSupervisor(dir string) *Supervisor {
	s := &Supervisor{prefix: fmt.Sprintf("%.8x.", sha256.Sum256([]byte(dir)))}
	killTagged(s.prefix)
	s.removeTemp()
	return s
}

// Standalone returns a supervisor for a command that owns no state directory.
func Standalone() *Supervisor { return &Supervisor{prefix: ids.New() + "."} }

// Spec says what to run. Streams that are nil are empty or discarded.
type Spec struct {
	Argv           []string
	Dir            string
	Env            environ.Env
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// KeepHelpers spares what the process leaves running when it ends by
	// itself, such as git's credential cache or ssh's shared connection.
	// What they print after that is discarded.
	KeepHelpers bool
	// OwnsTerminal makes Stdin, which must be a terminal, the process's controlling one.
	OwnsTerminal bool
}

// name is the program, and its first argument that is a plain word.
func (s Spec) name() string {
	i := slices.IndexFunc(s.Argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.ContainsAny(arg, "=/ ") })
	if i < 0 {
		return s.Argv[0]
	}
	return s.Argv[0] + " " + s.Argv[1+i]
}

// Process is a running child.
type Process struct {
	tag   string
	done  chan struct{}
	state *os.ProcessState
	err   error
}

// Start runs a process until it exits or ctx ends. A program that is not there
// gives exec.ErrNotFound.
func (s *Supervisor) Start(ctx context.Context, spec Spec) (*Process, error) {
	path, err := spec.Env.LookPath(spec.Argv[0], spec.Dir)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	tag := s.prefix + ids.New()
	cmd := &exec.Cmd{
		Path: path, Args: spec.Argv, Dir: spec.Dir,
		Env:   spec.Env.Exported().With(TagVariable+"="+tag, "PWD="+spec.Dir),
		Stdin: spec.Stdin, SysProcAttr: Detached(),
		WaitDelay: grace,
	}
	if spec.OwnsTerminal {
		takeTerminal(cmd.SysProcAttr)
	}
	if mask := spec.Env.Umask(); mask != umask.Own() {
		// Go cannot set a child's mask, so a shell does, and then becomes the program.
		cmd.Path = "/bin/sh"
		cmd.Args = append([]string{"sh", "-c", "umask " + mask.String() + `; exec "$@"`, "sh", path}, spec.Argv[1:]...)
	}
	ended := failpoint.Around("run", spec.name())
	out := pipes{keepHelpers: spec.KeepHelpers}
	err = out.connect(cmd, spec.Stdout, spec.Stderr)
	if err == nil {
		err = cmd.Start()
	}
	out.closeChildEnds()
	if err != nil {
		return nil, errors.Join(err, out.drain())
	}

	family := newGroup(cmd.Process, spec.KeepHelpers)
	failpoint.At("amid run", spec.name())
	p := &Process{tag: tag, done: make(chan struct{})}
	exited := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		family.terminate()
		select {
		case <-exited:
		case <-time.After(grace):
			family.kill()
		}
	})
	go func() {
		defer close(p.done)
		defer family.close()
		err := cmd.Wait()
		ended()
		close(exited)
		if byItself := stop(); !byItself || !spec.KeepHelpers {
			killTagged(tag)
			family.kill()
		}
		p.state, p.err = cmd.ProcessState, out.drain()
		if p.state == nil {
			p.err = err
		}
	}()
	return p, nil
}

// StartPiped is Start for a program that is talked to. The caller closes its ends of the two pipes.
// A survivor that keeps the output's pipe open does not make its reader wait for ever.
func (s *Supervisor) StartPiped(ctx context.Context, spec Spec) (p *Process, stdin *os.File, stdout io.ReadCloser, err error) {
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer childIn.Close()
	file, childOut, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()
	spec.Stdin, spec.Stdout = childIn, childOut
	if p, err = s.Start(ctx, spec); err != nil {
		return nil, nil, nil, errors.Join(err, stdin.Close(), file.Close())
	}
	output := &outputPipe{file: file}
	go func() {
		<-p.done
		output.childExited()
	}()
	return p, stdin, output, nil
}

// ExitStatus returns how a process ended, as a shell gives it: death by the signal N is 128+N.
func ExitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Done is closed when the process and its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the process ended. A failing exit is not an error.
func (p *Process) Wait() (*os.ProcessState, error) {
	<-p.done
	return p.state, p.err
}

// Run is Start and then Wait.
func (s *Supervisor) Run(ctx context.Context, spec Spec) (*os.ProcessState, error) {
	p, err := s.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	return p.Wait()
}
