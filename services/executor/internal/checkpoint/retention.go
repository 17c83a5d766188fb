package checkpoint

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/manifest"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// DropCheckpoints implements CheckpointService.
func (s *Server) DropCheckpoints(ctx context.Context, req *executorv1.DropCheckpointsRequest) (*executorv1.DropCheckpointsResponse, error) {
	if err := s.peek(ctx, req.GetWorkspaceId(), s.dropAll); err != nil {
		return nil, err
	}
	// The content goes before the answer, since it may be a secret that someone wants gone.
	return new(executorv1.DropCheckpointsResponse), s.store.Sweep(ctx, time.Now())
}

func (s *Server) dropAll(w *workspace) error {
	for _, part := range w.history.Rewind.Parts {
		if err := s.store.Journal.Forget(part.JournalID); err != nil {
			return err
		}
	}
	defer s.shut(w.id)
	return s.store.Bin.Discard(w.dir)
}

// Retire is for a workspace that is being removed. What it last held is kept for the full
// time from now, however long ago that was taken.
func (s *Server) Retire(ctx context.Context, workspaceID string) error {
	return s.peek(ctx, workspaceID, func(w *workspace) error {
		if !w.exists {
			return nil
		}
		defer s.shut(w.id)
		sources, _, err := s.worktreesOf(w.id)
		for number := range w.lastHeld(sources) {
			seen := *w.find(number)
			seen.SeenAt = time.Now()
			_, saveErr := w.save(seen)
			err = errors.Join(err, saveErr)
		}
		return errors.Join(err, w.stamps.Remove(stampsName))
	})
}

// lastHeld returns the numbers of the checkpoints that have what the workspace last held.
func (w *workspace) lastHeld(sources []layout.Source) map[int]bool {
	last := []*checkpoint{w.latest()}
	for _, source := range sources {
		last = append(last, w.latestWith(source.ID), w.latestWork(source.ID))
	}
	numbers := map[int]bool{}
	for _, c := range last {
		if c != nil {
			numbers[c.Number] = true
		}
	}
	return numbers
}

// sweepIfFull waits for some growth, since what may not be dropped can be over the limit by itself.
func (s *Server) sweepIfFull() {
	if kept, added := s.store.Blobs.Usage(); kept+added > s.limits.Size && added > s.limits.Size/100 {
		s.store.SweepSoon()
	}
}

// holding is a workspace's checkpoints as a sweep found them.
type holding struct {
	workspaceID string
	checkpoints []*checkpoint
	// needed are the numbers of those that may not be dropped.
	needed map[int]bool
}

func (s *Server) holdingOf(w *workspace) (holding, error) {
	h := holding{workspaceID: w.id, checkpoints: slices.Clone(w.checkpoints)}
	sources, live, err := s.worktreesOf(w.id)
	if !live {
		return h, err
	}
	h.needed = w.lastHeld(sources)
	if w.history.Rewind.Unfinished {
		h.needed[w.history.Rewind.Previous] = true
	}
	return h, nil
}

func (h holding) same(other holding) bool {
	return maps.Equal(h.needed, other.needed) && slices.EqualFunc(h.checkpoints, other.checkpoints, func(a, b *checkpoint) bool {
		return a.Number == b.Number && a.SeenAt.Equal(b.SeenAt)
	})
}

// Sweep implements store.Keeper. It drops the checkpoints that are too old, and then the
// oldest until the store fits. So it must come after the store's other keepers.
func (s *Server) Sweep(ctx context.Context, now time.Time, marks *blob.Marks) error {
	workspaceIDs, err := s.workspaceIDs()
	if err != nil {
		return err
	}
	holdings := make([]holding, len(workspaceIDs))
	for i, id := range workspaceIDs {
		err := s.peek(ctx, id, func(w *workspace) (err error) {
			holdings[i], err = s.holdingOf(w)
			return err
		})
		if err != nil {
			return err
		}
	}
	kept, err := s.markNewest(holdings, now.Add(-s.limits.Age), marks)
	if err != nil {
		return err
	}
	for _, h := range holdings {
		if len(h.checkpoints) > 0 && !slices.ContainsFunc(h.checkpoints, func(c *checkpoint) bool { return !kept[c] }) {
			continue
		}
		if err := s.peek(ctx, h.workspaceID, func(w *workspace) error { return s.dropUnkept(w, h, kept, marks) }); err != nil {
			return err
		}
	}
	return nil
}

// markNewest marks the checkpoints that are needed, and then the newest of the rest while they fit.
func (s *Server) markNewest(holdings []holding, cutoff time.Time, marks *blob.Marks) (map[*checkpoint]bool, error) {
	kept := map[*checkpoint]bool{}
	var spare []*checkpoint
	for _, h := range holdings {
		for _, c := range h.checkpoints {
			if h.needed[c.Number] {
				kept[c] = true
				if err := s.mark(c, marks); err != nil {
					return nil, err
				}
			} else if c.SeenAt.After(cutoff) {
				spare = append(spare, c)
			}
		}
	}
	slices.SortFunc(spare, func(a, b *checkpoint) int { return b.SeenAt.Compare(a.SeenAt) })
	for _, c := range spare {
		fits, err := marks.KeepWithin(s.limits.Size, func() error { return s.mark(c, marks) })
		if err != nil || !fits {
			return kept, err
		}
		kept[c] = true
	}
	return kept, nil
}

func (s *Server) mark(c *checkpoint, marks *blob.Marks) (err error) {
	blobs := s.store.Blobs
	for _, w := range c.Worktrees {
		err = errors.Join(err, w.Files.Mark(blobs, marks), w.Git.Mark(blobs, marks), manifest.Mark(blobs, w.FirstTree, marks))
	}
	return err
}

// dropUnkept drops a workspace's checkpoints, unless it has been used since they were
// chosen: a new checkpoint may then lean on one of them. The next sweep decides again.
func (s *Server) dropUnkept(w *workspace, found holding, kept map[*checkpoint]bool, marks *blob.Marks) error {
	present, err := s.holdingOf(w)
	if err != nil {
		return err
	}
	if !present.same(found) {
		for _, c := range present.checkpoints {
			err = errors.Join(err, s.mark(c, marks))
		}
		s.store.SweepSoon()
		return err
	}
	live := found.needed != nil
	if !live && !slices.ContainsFunc(found.checkpoints, func(c *checkpoint) bool { return kept[c] }) {
		return s.dropAll(w)
	}
	for _, c := range found.checkpoints {
		if kept[c] {
			continue
		}
		if err := w.drop(c); err != nil {
			return err
		}
	}
	// A record must not come back after a loss of power, once its blobs are gone.
	return atomicfile.SyncDir(filepath.Join(w.dir, listFolder))
}

func (w *workspace) drop(c *checkpoint) error {
	defer failpoint.Around("drop a checkpoint")()
	if err := w.list.Remove(c.id()); err != nil {
		return err
	}
	w.checkpoints = slices.DeleteFunc(w.checkpoints, func(other *checkpoint) bool { return other.Number == c.Number })
	return nil
}
