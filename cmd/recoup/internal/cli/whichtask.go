package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
)

// taskHere returns the id of the task whose root the working directory is in, or "".
func taskHere() (id string) {
	dir, _ := os.Getwd() // A directory that is gone is in no task.
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, dir := range []string{dir, resolved} {
		// The outermost one counts, since a repository could hold a file of that name.
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			marker, err := atomicfile.Load[struct {
				TaskID string `json:"task_id"`
			}](filepath.Join(dir, sources.RootMarker), 1)
			if err == nil && marker.TaskID != "" && strings.HasSuffix(dir, ids.Short(marker.TaskID)) {
				id = marker.TaskID
			}
		}
	}
	return id
}

// idInUsage matches the argument that names tasks, in a command's usage.
var idInUsage = regexp.MustCompile(`^(\S+) (ID(?:\.\.\.)?)`)

// inferTask lets each command's id be left out inside a task's worktree, and has it completed.
func (a *app) inferTask(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		check, run := cmd.Args, cmd.RunE
		takesSeveral := strings.Contains(cmd.Use, " ID...")
		cmd.Use = idInUsage.ReplaceAllString(cmd.Use, "$1 [$2]")
		cmd.ValidArgsFunction = a.completeTasks(takesSeveral, cmd.ValidArgsFunction)
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			err, here := check(cmd, args), taskHere()
			switch withHere := slices.Concat([]string{here}, args); {
			case takesSeveral && len(args) == 0 && cmd.Flags().Changed("force"):
				return errors.New("with --force, name the task by its id or its branch") // A script's variable may be empty.
			case here != "" && check(cmd, withHere) == nil:
				return nil
			case here == "" && (len(args) == 0 || hasOnlyOperands(cmd)):
				return fmt.Errorf("an argument is missing: name a task by its id or its branch, or run this inside its worktree; the usage is: %s", cmd.UseLine())
			}
			return err
		}
		cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
			here := taskHere()
			withHere := slices.Concat([]string{here}, args)
			isLeftOut := false
			switch {
			case here == "", check(cmd, withHere) != nil, takesSeveral && len(args) > 0:
			case check(cmd, args) != nil, hasOnlyOperands(cmd):
				isLeftOut = true
			default:
				if isLeftOut, err = a.namesNoTask(cmd.Context(), args[0], here); err != nil {
					return err
				}
			}
			if isLeftOut {
				args = withHere
			}
			return run(cmd, args)
		}
	}
	return commands
}

// hasOnlyOperands reports whether all the arguments follow the "--" that a command's usage has after its id.
func hasOnlyOperands(cmd *cobra.Command) bool {
	return strings.Contains(cmd.Use, "-- ") && cmd.ArgsLenAtDash() == 0
}

var hexadecimal = regexp.MustCompile(`^(?i)[0-9a-f]{4,16}$`)

// looksLikeTask reports whether an argument has the form of an id or of a task's branch. A word such as "added" has not.
func looksLikeTask(arg string) bool {
	isID := hexadecimal.MatchString(arg) && (len(arg) >= 8 || strings.ContainsAny(arg, "0123456789"))
	return isID || strings.HasPrefix(arg, "recoup/") && !strings.Contains(arg, " ")
}

// namesNoTask settles whether an argument that could be either is an id, or what follows one.
func (a *app) namesNoTask(ctx context.Context, arg, here string) (bool, error) {
	const shortest = 4
	if arg == "" || looksLikeTask(arg) {
		return false, nil // A mistyped id must not become a prompt for this task.
	}
	switch _, err := a.findTask(ctx, arg); {
	case apierr.Is(err, apierr.NotFound):
		return true, nil
	case len(arg) < shortest && (err == nil || apierr.Is(err, apierr.AmbiguousID)):
		return false, usage("%q could be the start of a task's id; type more of that, or put this task's id, %s, before it", arg, ids.Short(here))
	default:
		return false, err
	}
}
