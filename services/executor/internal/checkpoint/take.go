package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/operation"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

const (
	maxDetail  = 1 << 10
	maxLeftOut = 100
	// A checkpoint's age need not be exact, so it is not written again each time it is seen.
	seenPrecision = time.Minute
)

// request is why, and how, a checkpoint is taken.
type request struct {
	env    environ.Env
	cause  commonv1.CheckpointCause
	detail string
	// turn is 0 for the one that began last.
	turn   int32
	remade []string
	// settled, if not nil, is called as soon as later writes can no longer get into the checkpoint.
	settled func()
	// survey may be nil.
	survey *Survey
}

// TakeCheckpoint implements CheckpointService.
func (s *Server) TakeCheckpoint(req *executorv1.TakeCheckpointRequest, stream executorv1.CheckpointService_TakeCheckpointServer) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*executorv1.TakenCheckpoint, error) {
			taken, err := s.takeIn(ctx, req.GetWorkspaceId(), request{env: op.Env, cause: req.GetCause(), detail: req.GetDetail()})
			if taken == nil {
				return new(executorv1.TakenCheckpoint), err
			}
			return &executorv1.TakenCheckpoint{Checkpoint: taken.toProto(), KeptUntil: timestamppb.New(time.Now().Add(s.limits.Age))}, err
		},
		func(progress *hostv1.Progress, result *executorv1.TakenCheckpoint) error {
			return stream.Send(&executorv1.TakeCheckpointResponse{Progress: progress, Result: result})
		})
}

// BeforeFix takes a checkpoint of each workspace that has a worktree in or around dir.
func (s *Server) BeforeFix(ctx context.Context, env environ.Env, dir string) error {
	workspaceIDs, err := s.layouts.IDs()
	overlaps := func(source layout.Source) bool {
		return paths.Within(dir, source.Root) || paths.Within(source.Root, dir)
	}
	for _, id := range workspaceIDs {
		// A layout that cannot be read is reported to its own task.
		if sources, _, _ := s.worktreesOf(id); slices.ContainsFunc(sources, overlaps) {
			_, takeErr := s.takeIn(ctx, id, request{env: env, cause: commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_FIX})
			err = errors.Join(err, takeErr)
		}
	}
	return err
}

// takeIn is take for a caller that does not hold the workspace.
func (s *Server) takeIn(ctx context.Context, workspaceID string, req request) (taken *checkpoint, err error) {
	err = s.with(ctx, workspaceID, func(w *workspace) (err error) {
		taken, _, err = s.take(ctx, w, req)
		return err
	})
	return taken, err
}

// take returns the checkpoint that has the present, new or not, and the worktrees as it read
// them. If they have all been deleted, it returns the latest. With no worktree, it returns nil.
func (s *Server) take(ctx context.Context, w *workspace, req request) (*checkpoint, []worktree, error) {
	sources, _, err := s.worktreesOf(w.id)
	if err != nil || len(sources) == 0 {
		return nil, nil, err
	}
	present, err := s.capture(ctx, w, sources, req)
	if err != nil {
		return nil, nil, err
	}
	if len(present.worktrees) == 0 {
		return w.latest(), nil, nil
	}
	var taken *checkpoint
	if last := w.latest(); last != nil && slices.EqualFunc(last.Worktrees, present.worktrees, worktree.same) {
		taken, err = s.seeAgain(w, *last, present.worktrees)
	} else {
		taken, err = s.add(w, req, present.worktrees, len(sources) > 1)
	}
	if err != nil {
		return nil, nil, err
	}
	w.adoptCaches(ctx, present)
	s.sweepIfFull()
	return taken, present.worktrees, s.endCutOffTurn(w, taken)
}

// add records a new checkpoint. With several worktrees, each path that it names has its worktree's in front.
func (s *Server) add(w *workspace, req request, worktrees []worktree, several bool) (*checkpoint, error) {
	now := time.Now()
	c := checkpoint{
		Number:      1,
		TakenAt:     now,
		SeenAt:      now,
		Turn:        cmp.Or(req.turn, w.history.lastTurn().Number),
		Cause:       req.cause,
		Detail:      strings.ToValidUTF8(clip.Head(redact.New(req.env).String(req.detail), maxDetail), "\uFFFD"),
		Worktrees:   worktrees,
		UndoneTurns: w.history.undoneTurns(),
		Remade:      req.remade,
	}
	if last := w.latest(); last != nil {
		c.Number = last.Number + 1
	}
	for _, after := range worktrees {
		leftOut, err := rows.Fields(s.store.Blobs, after.Files.LeftOut)
		if err != nil {
			return nil, err
		}
		for _, p := range leftOut[:min(len(leftOut), maxLeftOut-len(c.LeftOut))] {
			if several {
				p = after.Name + "/" + p
			}
			c.LeftOut = append(c.LeftOut, p)
		}

		before := w.latestWith(after.SourceID).find(after.SourceID)
		if before == nil {
			continue
		}
		// Damage to an old checkpoint must not keep new ones from being taken.
		changes, err := s.changesBetween(before.Files, after.Files)
		if err != nil && !blob.IsLost(err) {
			return nil, err
		}
		c.Changes = appendSummary(c.Changes, after, changes, before.Git, after.Git)
	}
	return w.save(c)
}

// seeAgain is for a checkpoint that still has the present. It adds the ignored files that have
// come since, which a rewind must leave alone even if they are no longer ignored by then.
func (s *Server) seeAgain(w *workspace, c checkpoint, present []worktree) (*checkpoint, error) {
	stale := time.Since(c.SeenAt) > seenPrecision
	c.SeenAt, c.Worktrees = time.Now(), slices.Clone(c.Worktrees)
	for i := range c.Worktrees {
		files := &c.Worktrees[i].Files
		ignored, err := s.union(files.Ignored, present[i].Files.Ignored)
		if err != nil {
			return nil, err
		}
		stale = stale || ignored != files.Ignored
		files.Ignored = ignored
	}
	if !stale {
		return w.latest(), nil
	}
	return w.save(c)
}

// union stores the paths that are in either of two lists.
func (s *Server) union(a, b blob.Sum) (both blob.Sum, _ error) {
	if a == b {
		return a, nil
	}
	inA, errA := rows.Fields(s.store.Blobs, a)
	inB, errB := rows.Fields(s.store.Blobs, b)
	if err := errors.Join(errA, errB); err != nil {
		return both, err
	}
	err := s.store.Blobs.AddBatch(func(batch *blob.Batch) (err error) {
		both, err = rows.Put(batch, slices.Compact(slices.Sorted(slices.Values(append(inA, inB...)))))
		return err
	})
	return both, err
}
