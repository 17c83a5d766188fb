// Package git runs the user's own git, so that their settings and credentials
// apply, in a way that cannot hang on a prompt or act on the wrong repository.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/internal/environ"
	"github.com/recoup/recoup/internal/proc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// RepositoryVariables tie git to one repository. A command that was started
// from a git hook has them set, and must not pass them on to another directory.
var RepositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE",
}

// Git runs commands in one directory.
type Git struct {
	procs *proc.Supervisor
	env   environ.Env
	dir   string
}

// New returns a Git for a directory and a caller's variables.
func New(procs *proc.Supervisor, env environ.Env, dir string) Git {
	return Git{procs: procs, dir: dir, env: env.Without(RepositoryVariables...).With(
		"LC_ALL=C",
		"GIT_TERMINAL_PROMPT=0",
		// Otherwise even `git status` rewrites the user's index.
		"GIT_OPTIONAL_LOCKS=0",
	)}
}

// In returns a Git for another directory.
func (g Git) In(dir string) Git {
	g.dir = dir
	return g
}

// With returns a Git that has more variables, each given as NAME=value.
func (g Git) With(entries ...string) Git {
	g.env = g.env.With(entries...)
	return g
}

// ExitError is a git command that exited with a code other than 0.
type ExitError struct {
	Args   []string
	Code   int
	Stderr []byte
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("git %s: exit %d: %s", strings.Join(e.Args, " "), e.Code, bytes.TrimSpace(e.Stderr))
}

// ExitCode returns the code that err reports, or -1 if it is no ExitError.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code
	}
	return -1
}

// Fault gives a category to git's own failure, and passes any other error on.
func Fault(err error, category commonv1.FailureCategory, format string, args ...any) error {
	exit, ok := errors.AsType[*ExitError](err)
	if !ok {
		return err
	}
	// These are the C library's words. By the time one could look, git has freed the space again.
	if bytes.Contains(exit.Stderr, []byte("No space left on device")) || bytes.Contains(exit.Stderr, []byte("Disk quota exceeded")) {
		return apierr.Fault(apierr.DiskFull, exit.Stderr, "the disk is full; free some space")
	}
	return apierr.Fault(category, exit.Stderr, format, args...)
}

// Pipe runs a command with the given streams, either of which may be nil.
func (g Git) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	stderr := clip.NewBuffer(8<<10, 8<<10)
	state, err := g.procs.Run(ctx, proc.Spec{
		Argv: append([]string{"git"}, args...), Dir: g.dir, Env: g.env,
		Stdin: stdin, Stdout: stdout, Stderr: stderr, KeepHelpers: true,
	})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return apierr.Fault(apierr.ToolMissing, nil, "git is not on PATH; install it and try again")
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return err
	case !state.Success():
		return &ExitError{Args: args, Code: state.ExitCode(), Stderr: stderr.Bytes()}
	}
	return nil
}

// Run runs a command for its effect.
func (g Git) Run(ctx context.Context, args ...string) error { return g.Pipe(ctx, nil, nil, args...) }

// Text runs a command and returns its output, less the last newline.
func (g Git) Text(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.Pipe(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}
