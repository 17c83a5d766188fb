package cli

import (
	"bytes"
	"context"
	"iter"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// diffPiece is the next part of one source's diff.
type diffPiece interface {
	GetSourceId() string
	GetDiff() []byte
}

func (a *app) diffCommand() *cobra.Command {
	var turn int32
	cmd := &cobra.Command{Use: "diff ID", Short: "Print the task's changes, new files included"}
	cmd.Flags().Int32Var(&turn, "turn", 0, "print only what turn `N` changed, counted from 1")
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) error {
		if !cmd.Flags().Changed("turn") {
			return printDiff(a, t, rpc.Messages(a.workspaces.DiffTask(ctx, &launchv1.DiffTaskRequest{TaskId: t.GetId()})))
		}
		return printDiff(a, t, rpc.Messages(a.checkpoints.DiffTaskTurn(ctx, &launchv1.DiffTaskTurnRequest{TaskId: t.GetId(), Turn: turn})))
	})
}

func printDiff[Piece diffPiece](a *app, t *launchv1.Task, pieces iter.Seq2[Piece, error]) error {
	if a.json {
		whole, err := joinDiff(pieces)
		if err != nil {
			return err
		}
		return a.result(whole, nil)
	}
	all := slices.Concat(t.GetSources(), t.GetDetachedSources())
	var partial []byte
	var sourceID string
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(s *materializerv1.Source) bool { return s.GetId() == piece.GetSourceId() })
		if i >= 0 && piece.GetSourceId() != sourceID && (len(t.GetSources()) > 1 || i > 0) {
			a.out.Printf("# %s", all[i].GetRepository())
		}
		sourceID = piece.GetSourceId()
		// A file gets the exact bytes, for `git apply`.
		if !isTerminal(os.Stdout) {
			if _, err := os.Stdout.Write(piece.GetDiff()); err != nil {
				return err
			}
			continue
		}
		partial = append(partial, piece.GetDiff()...)
		whole := bytes.LastIndexByte(partial, '\n') + 1
		a.out.Diff("", partial[:whole])
		partial = partial[whole:]
	}
	return nil
}

func joinDiff[Piece diffPiece](pieces iter.Seq2[Piece, error]) (*launchv1.TaskDiff, error) {
	whole := new(launchv1.TaskDiff)
	var last *launchv1.SourceDiff
	for piece, err := range pieces {
		if err != nil {
			return nil, err
		}
		if last.GetSourceId() != piece.GetSourceId() {
			last = &launchv1.SourceDiff{SourceId: piece.GetSourceId()}
			whole.Sources = append(whole.Sources, last)
		}
		last.Diff = append(last.Diff, piece.GetDiff()...)
	}
	return whole, nil
}
