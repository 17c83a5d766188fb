// Package git runs the user's own git, so that their settings and credentials
// apply, in a way that cannot hang on a prompt or act on the wrong repository.
package git

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/model/apierr"
)

// RepositoryVariables tie git to one repository. A command that was started
// from a git hook has them set, and must not pass them on to another directory.
var RepositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE",
}

// syntaxVariables would change how git reads Recoup's arguments, or writes its answers.
var syntaxVariables = []string{
	"GIT_DIFF_OPTS", "GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// Git runs commands in one directory.
type Git struct {
	procs *proc.Supervisor
	env   environ.Env
	dir   string
}

// New returns a Git for a directory and a caller's variables.
func New(procs *proc.Supervisor, env environ.Env, dir string) Git {
	return Git{procs: procs, dir: dir, env: env.Without(RepositoryVariables...).Without(syntaxVariables...).With(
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

// MkdirTemp makes a temporary directory that a crash does not leave behind. The caller must remove it.
func (g Git) MkdirTemp(purpose string) (string, error) { return g.procs.MkdirTemp(purpose) }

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

// Paths runs a command whose output is entries that each end in NUL, and returns them.
func (g Git) Paths(ctx context.Context, args ...string) ([]string, error) {
	var out strings.Builder
	err := g.Pipe(ctx, nil, &out, args...)
	return slices.DeleteFunc(strings.Split(out.String(), "\x00"), func(entry string) bool { return entry == "" }), err
}

// Holds runs a command that answers a question with 0 for yes and 1 for no.
func (g Git) Holds(ctx context.Context, args ...string) (bool, error) {
	err := g.Run(ctx, args...)
	if ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// Lookup is Text for a command that exits with 1 when there is no such thing. That gives "".
func (g Git) Lookup(ctx context.Context, args ...string) (string, error) {
	out, err := g.Text(ctx, args...)
	if ExitCode(err) == 1 {
		return "", nil
	}
	return out, err
}

// Query asks git a quick question about a directory, for a command line that has no
// supervisor. It returns the output, less the last newline.
func Query(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...)
	cmd.Env = environ.Own().Without(RepositoryVariables...)
	out, err := cmd.Output()
	return strings.TrimSuffix(string(out), "\n"), err
}
