package cli

import (
	"context"
	"iter"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/patchfile"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// diffPiece is the next part of one source's diff.
type diffPiece interface {
	GetSourceId() string
	GetDiff() []byte
}

// changedFile is one file of one source's diff.
type changedFile struct {
	patchfile.File
	sourceID string
}

func (a *app) diffCommand() *cobra.Command {
	var turn int32
	var stat bool
	cmd := &cobra.Command{
		Use:   "diff ID [-- PATH...]",
		Short: "Print the task's changes, new files included",
		Long: `Print the task's changes, new files included.

Paths count from the top of the worktree, or from here if you are in it, and may have
wildcards. Into a file or a pipe goes a patch that git apply takes.`,
		Example: `  recoup task diff 3f2a --stat
  recoup task diff 3f2a --turn 2 -- src '*.md'`,
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: anyFile,
	}
	cmd.Flags().BoolVar(&stat, "stat", false, "only list the files, with the lines that each gains and loses")
	cmd.Flags().Int32Var(&turn, "turn", 0, "print only what turn `N` changed, counted from 1")
	a.pagerFlag(cmd)
	return a.client(cmd, func(ctx context.Context, args []string) error {
		if stat && a.json {
			return usage("--stat is for reading; `recoup task show --json` lists the changed files")
		}
		t, err := a.findTask(ctx, args[0])
		if err != nil {
			return err
		}
		var files iter.Seq2[changedFile, error]
		if cmd.Flags().Changed("turn") {
			files = splitDiff(rpc.Messages(a.checkpoints.DiffTaskTurn(ctx, &launchv1.DiffTaskTurnRequest{TaskId: t.GetId(), Turn: turn})))
		} else {
			files = splitDiff(rpc.Messages(a.workspaces.DiffTask(ctx, &launchv1.DiffTaskRequest{TaskId: t.GetId()})))
		}
		files = onlyAt(t, args[1:], files)
		if a.json {
			return a.printDiffAsJSON(files)
		}
		return a.paged(func(out *view.View) error { return a.printDiff(out, t, files, stat) })
	})
}

func splitDiff[Piece diffPiece](pieces iter.Seq2[Piece, error]) iter.Seq2[changedFile, error] {
	return func(yield func(changedFile, error) bool) {
		var splitter patchfile.Splitter
		var sourceID string
		emit := func(files []patchfile.File) (goOn bool) {
			return !slices.ContainsFunc(files, func(f patchfile.File) bool { return !yield(changedFile{f, sourceID}, nil) })
		}
		for piece, err := range pieces {
			if err != nil {
				yield(changedFile{}, err)
				return
			}
			if piece.GetSourceId() != sourceID && !emit(splitter.End()) {
				return
			}
			sourceID = piece.GetSourceId()
			if !emit(splitter.Add(piece.GetDiff())) {
				return
			}
		}
		emit(splitter.End())
	}
}

// onlyAt keeps the files at the given paths, or all if none is given.
func onlyAt(t *launchv1.Task, given []string, files iter.Seq2[changedFile, error]) iter.Seq2[changedFile, error] {
	patterns := map[string][]string{}
	for _, source := range slices.Concat(t.GetSources(), t.GetDetachedSources()) {
		for _, p := range given {
			patterns[source.GetId()] = append(patterns[source.GetId()], pathWithin(source, p))
		}
	}
	return func(yield func(changedFile, error) bool) {
		for f, err := range files {
			isWanted := err != nil || len(given) == 0 || slices.ContainsFunc(patterns[f.sourceID], f.Matches)
			if isWanted && !yield(f, err) {
				return
			}
		}
	}
}

// pathWithin returns a path that the user gave as a source's diff would name it.
func pathWithin(source *materializerv1.Source, given string) string {
	top := sources.RealPath(source)
	here, _ := filepath.Abs(".") // A directory that is gone is in no worktree.
	here, _ = paths.Canonical(here)
	if !filepath.IsAbs(given) && paths.Within(top, here) {
		given = filepath.Join(here, given)
	}
	if rel, err := filepath.Rel(top, given); err == nil {
		given = rel
	}
	return path.Clean(filepath.ToSlash(given))
}

func (a *app) printDiff(out *view.View, t *launchv1.Task, files iter.Seq2[changedFile, error], stat bool) error {
	all := slices.Concat(t.GetSources(), t.GetDetachedSources())
	var counted []patchfile.File
	flush := func() {
		if len(counted) > 0 {
			out.Stat(counted)
		}
		counted = nil
	}
	sourceID := ""
	for f, err := range files {
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(s *materializerv1.Source) bool { return s.GetId() == f.sourceID })
		if i >= 0 && f.sourceID != sourceID && (len(t.GetSources()) > 1 || i > 0) {
			flush()
			out.Printf("# %s", all[i].GetRepository())
		}
		sourceID = f.sourceID
		switch {
		case stat:
			f.Text = nil
			counted = append(counted, f.File)
		case !isTerminal(os.Stdout): // A file gets the exact bytes, for `git apply`.
			if _, err := os.Stdout.Write(f.Text); err != nil {
				return err
			}
		case f.IsBinary:
			out.Diff("", []byte("diff --git a/"+f.OldPath+" b/"+f.Path+"\nIt is binary.\n"))
		default:
			out.Diff("", f.Text)
		}
	}
	flush()
	if sourceID == "" && (stat || isTerminal(os.Stdout)) {
		out.Notef("No file has changed there.")
	}
	return nil
}

func (a *app) printDiffAsJSON(files iter.Seq2[changedFile, error]) error {
	whole := new(launchv1.TaskDiff)
	var last *launchv1.SourceDiff
	for f, err := range files {
		if err != nil {
			return err
		}
		if last.GetSourceId() != f.sourceID {
			last = &launchv1.SourceDiff{SourceId: f.sourceID}
			whole.Sources = append(whole.Sources, last)
		}
		last.Diff = append(last.Diff, f.Text...)
	}
	return a.result(whole, nil)
}
