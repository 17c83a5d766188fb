package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/diff"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// turnDiff is what a turn changed in one worktree.
type turnDiff struct {
	sourceID string
	differ   diff.Differ
	// secretFiles are changed too, but only named.
	secretFiles []string
}

// DiffTurn implements CheckpointService.
func (s *Server) DiffTurn(req *executorv1.DiffTurnRequest, stream executorv1.CheckpointService_DiffTurnServer) error {
	ctx := stream.Context()
	// Reading needs no credentials, but redacting needs the caller's own secrets.
	if _, err := s.host.Environments.Find(req.GetEnvironmentId()); err != nil && req.GetRedacted() {
		return err
	}
	env := s.host.Environments.FindOrOwn(req.GetEnvironmentId())
	work := s.workDirs()
	defer work.remove()
	// All is prepared before any is sent, so that a slow reader holds up no checkpoint.
	var diffs []turnDiff
	err := s.with(ctx, req.GetWorkspaceId(), func(w *workspace) (err error) {
		diffs, err = s.prepareDiffs(ctx, w, env, req.GetTurn(), work)
		return err
	})
	if err != nil {
		return err
	}
	for _, d := range diffs {
		out := rpc.ChunkWriter(func(piece []byte) error {
			return stream.Send(&executorv1.DiffTurnResponse{SourceId: d.sourceID, Diff: piece})
		})
		if req.GetRedacted() {
			redacted := redact.New(env).NewWriter(out)
			err = errors.Join(d.write(ctx, redacted, false), redacted.Flush())
		} else {
			err = d.write(ctx, out, true)
		}
		if err != nil {
			return git.Quote(err, apierr.Generic, "git cannot make the diff")
		}
	}
	return nil
}

func (d turnDiff) write(ctx context.Context, out io.Writer, binary bool) error {
	// Git passes over what comes before the first file's header.
	for _, p := range d.secretFiles {
		if _, err := fmt.Fprintf(out, "# %q has changed, and is not shown since it may hold secrets\n", p); err != nil {
			return err
		}
	}
	return d.differ.Stream(ctx, out, binary)
}

func (s *Server) prepareDiffs(ctx context.Context, w *workspace, env environ.Env, number int32, work *workDirs) (diffs []turnDiff, _ error) {
	began, ended, err := s.endsOf(ctx, w, env, number)
	if err != nil {
		return nil, err
	}
	for _, after := range ended.Worktrees {
		before := w.firstWith(after.SourceID, began.Number).find(after.SourceID)
		if before == nil {
			continue
		}
		changes, err := s.changesBetween(before.Files, after.Files)
		if err != nil {
			return nil, err
		} else if len(changes) == 0 {
			continue
		}
		d := turnDiff{sourceID: after.SourceID}
		changes = slices.DeleteFunc(changes, func(c tree.Change) bool {
			if redact.IsSecretFile(c.Path) {
				d.secretFiles = append(d.secretFiles, c.Path)
			}
			return redact.IsSecretFile(c.Path)
		})
		dir, err := work.next()
		if err != nil {
			return nil, err
		}
		if d.differ, err = diff.New(ctx, s.host.Processes, env, dir, s.store.Blobs, changes); err != nil {
			return nil, git.Quote(err, apierr.Generic, "git cannot make the diff")
		}
		diffs = append(diffs, d)
	}
	return diffs, nil
}

// firstWith returns the first checkpoint from a number on that has a source, or nil. A source
// that was attached during a turn is not in the checkpoint before it.
func (w *workspace) firstWith(sourceID string, from int) *checkpoint {
	first, _ := w.indexOf(from)
	for _, c := range w.checkpoints[first:] {
		if c.find(sourceID) != nil {
			return c
		}
	}
	return nil
}

// endsOf returns the worktrees before and after a turn. One that has not ended reaches to the present.
func (s *Server) endsOf(ctx context.Context, w *workspace, env environ.Env, number int32) (began, ended *checkpoint, _ error) {
	t := w.history.findTurn(number)
	if t == nil {
		return nil, nil, w.notFound("turn %d has no checkpoints", number)
	}
	began, ended = w.find(t.Began), w.find(t.Ended)
	if began == nil || ended == nil && t.Ended != 0 {
		return nil, nil, w.notFound("the checkpoints of turn %d are not kept", number)
	}
	if ended != nil {
		return began, ended, nil
	}
	sources, _, err := s.worktreesOf(w.id)
	if err != nil {
		return nil, nil, err
	}
	present, err := s.capture(ctx, w, sources, request{env: env})
	if len(present.worktrees) == 0 {
		return began, w.latest(), err
	}
	return began, &checkpoint{Worktrees: present.worktrees}, err
}
