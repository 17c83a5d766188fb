package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// rewind is the record of one. It is on disk before the first worktree changes.
type rewind struct {
	// ID follows from the operation, so that a repeat after a crash finds the result.
	ID string
	// Unfinished is set until all parts are made. A record that has it is rolled back.
	Unfinished bool
	Parts      []rewindPart

	// Target is 0 if no remade worktree had a checkpoint.
	Target, Previous int
	UndoneTurn       int32
	Changes          []summary
}

// rewindPart is one worktree's share of a rewind.
type rewindPart struct {
	Root       string
	Repository gitstate.Repository
	// JournalID has the changes to the files.
	JournalID     string
	Before, After repo.State
	GitFiles      blob.Sum

	changes []tree.Change
}

// Rewind implements CheckpointService.
func (s *Server) Rewind(req *executorv1.RewindRequest, stream executorv1.CheckpointService_RewindServer) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (result *executorv1.Rewound, err error) {
			err = s.with(ctx, req.GetWorkspaceId(), func(w *workspace) (err error) {
				result, err = s.rewindOnce(ctx, op, w, req)
				return err
			})
			return result, err
		},
		func(progress *hostv1.Progress, result *executorv1.Rewound) error {
			return stream.Send(&executorv1.RewindResponse{Progress: progress, Result: result})
		})
}

func (s *Server) rewindOnce(ctx context.Context, op *operation.Op, w *workspace, req *executorv1.RewindRequest) (*executorv1.Rewound, error) {
	if err := s.rollBack(ctx, w, op.Env); err != nil {
		return nil, err
	}
	id := req.GetOperation().GetOwner() + "/" + req.GetOperation().GetName()
	if w.history.Rewind.ID != id {
		made, err := s.rewind(ctx, op, w, id, req)
		if err != nil || !made {
			return new(executorv1.Rewound), err
		}
	}
	r := w.history.Rewind
	if err := s.tidyUp(ctx, op, w, r); err != nil {
		op.Notef("The rewind is made, but what it left could not be recorded: %s.", apierr.Safe(err, op.Redactor).Message)
	}
	result := &executorv1.Rewound{PreviousCheckpointId: strconv.Itoa(r.Previous), Changes: summariesToProto(r.Changes), UndoneTurn: r.UndoneTurn}
	if target := w.find(r.Target); target != nil {
		result.Checkpoint = target.toProto()
	}
	return result, nil
}

// rewind reports false if there is nothing to go back to, and that is no error.
func (s *Server) rewind(ctx context.Context, op *operation.Op, w *workspace, id string, req *executorv1.RewindRequest) (bool, error) {
	sources, _, err := s.worktreesOf(w.id)
	if err != nil {
		return false, err
	}
	to, err := w.chooseGoal(req, sources)
	if err != nil || len(to.bySource) == 0 {
		return false, err
	}
	held, unpin, err := s.leases.Pin(req.GetLeaseId())
	if apierr.Is(err, apierr.LeaseLost) {
		return false, apierr.New(apierr.LeaseLost, "the rewind's lease has expired or was broken, so nothing was changed; try again")
	} else if err != nil {
		return false, err
	}
	defer unpin()
	for _, source := range sources {
		if to.bySource[source.ID] != nil && !held.Covers(source.Root) {
			return false, apierr.Invalid("the lease does not cover %s, so nothing was changed", source.Root)
		}
	}

	r, err := s.planRewind(ctx, op, w, sources, to)
	if err != nil {
		return false, err
	}
	r.ID, r.Unfinished = id, true
	if err := w.updateHistory(func(h *history) { h.Rewind = r }); err != nil {
		return false, err
	}
	// From here on it ends made or rolled back, whoever cancels it.
	ctx = context.WithoutCancel(ctx)
	if err = s.makeParts(ctx, op.Env, r.Parts); err == nil {
		err = w.updateHistory(func(h *history) {
			h.Rewind.Unfinished = false
			to.markTurns(h)
		})
	}
	if err == nil {
		return true, nil
	}
	if undoErr := s.rollBack(ctx, w, op.Env); undoErr != nil {
		return false, fmt.Errorf("%s; rolling back failed too (%s), and is tried again at the next rewind; checkpoint %d has all that was there",
			err.Error(), undoErr.Error(), r.Previous)
	}
	return false, git.Quote(err, apierr.RepositoryUnusable, "git refused the rewind, so nothing was changed")
}

func (s *Server) makeParts(ctx context.Context, env environ.Env, parts []rewindPart) error {
	work := s.workDirs()
	defer work.remove()
	for _, part := range parts {
		if len(part.changes) > 0 {
			if err := s.store.Journal.Apply(part.JournalID, part.Root, part.changes); err != nil {
				return err
			}
		}
		dir, err := work.next()
		if err != nil {
			return err
		}
		if err := repo.New(s.git(env), part.Root, part.Repository).Restore(ctx, s.store.Blobs, part.Before, part.After, dir); err != nil {
			return err
		}
	}
	return nil
}

// tidyUp follows a rewind that has been made, and may run again. Its checkpoint is what a
// worktree that is deleted next comes back as.
func (s *Server) tidyUp(ctx context.Context, op *operation.Op, w *workspace, r rewind) (err error) {
	for _, part := range r.Parts {
		err = errors.Join(err, s.store.Journal.Forget(part.JournalID), s.restoreGitFiles(part))
	}
	req := request{env: op.Env, cause: commonv1.CheckpointCause_CHECKPOINT_CAUSE_AFTER_REWIND}
	if r.Target != 0 {
		req.detail = "to checkpoint " + strconv.Itoa(r.Target)
	}
	taken, _, takeErr := s.take(ctx, w, req)
	if takeErr != nil || taken == nil || len(taken.Remade) == 0 {
		return errors.Join(err, takeErr)
	}
	// The fresh checkout has stayed, and so is the work from now on.
	kept := *taken
	kept.Remade = nil
	_, saveErr := w.save(kept)
	return errors.Join(err, saveErr)
}

// restoreGitFiles joins each submodule whose files have come back to its repository again.
func (s *Server) restoreGitFiles(part rewindPart) error {
	table, err := rows.Read(s.store.Blobs, part.GitFiles, 2)
	if err != nil || len(table) == 0 {
		return err
	}
	root, err := tree.Open(part.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, row := range table {
		p, content := row[0], row[1]
		_, parent, err := root.Obstacle(p)
		if err != nil {
			return err
		}
		if _, err := root.Lstat(p); parent != tree.Dir || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// Git would fail in the whole worktree at a file that leads nowhere.
		if !repo.LeadsToRepository(filepath.Join(part.Root, p), content) {
			continue
		}
		if err := root.WriteFile(p, []byte(content), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// settleRewinds rolls back every rewind that was cut short. Only a live workspace can have one.
func (s *Server) settleRewinds(ctx context.Context) error {
	workspaceIDs, err := s.layouts.IDs()
	for _, id := range workspaceIDs {
		err = errors.Join(err, s.peek(ctx, id, func(w *workspace) error {
			return s.rollBack(ctx, w, s.host.Environments.FindOrOwn(""))
		}))
	}
	return err
}

// rollBack takes back an unfinished rewind, however far it got. A file that someone has changed since stays.
func (s *Server) rollBack(ctx context.Context, w *workspace, env environ.Env) error {
	if !w.history.Rewind.Unfinished {
		return nil
	}
	work := s.workDirs()
	defer work.remove()
	for _, part := range w.history.Rewind.Parts {
		if _, err := s.store.Journal.Revert(part.JournalID, true); err != nil {
			return err
		}
		dir, err := work.next()
		if err != nil {
			return err
		}
		// A worktree that has been deleted since has nothing to take back.
		if repo.Locate(part.Root, part.Repository) == part.Repository {
			if err := repo.New(s.git(env), part.Root, part.Repository).TakeBack(ctx, s.store.Blobs, part.Before, part.After, dir); err != nil {
				return err
			}
		}
		if err := s.store.Journal.Forget(part.JournalID); err != nil {
			return err
		}
	}
	return w.updateHistory(func(h *history) { h.Rewind = rewind{} })
}
