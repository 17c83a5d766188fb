package checkpoint

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	// A checkpoint at either end of a turn outlasts the turn's cancelling, but not for ever.
	turnCheckpointTimeout = 10 * time.Minute
	// preparedLife is how long a finished first checkpoint still counts as the state before the prompt.
	preparedLife = 30 * time.Second
	// Reading every file would slow the agent's start, and so the first prompt. A first checkpoint
	// pauses until the agent has had a head start, but not for an agent that hangs.
	headStart    = 300 * time.Millisecond
	longestPause = 10 * time.Second
)

// pending is a checkpoint before a turn, which is taken in the background.
type pending struct {
	// owner is that of the operation that began it.
	owner string
	// settled is closed early only for a workspace's first checkpoint, which has every file to read.
	settled, done chan struct{}
	// resume ends the pause that follows settled, or keeps it from beginning.
	resume func()
	taken  *checkpoint
	err    error
}

func (s *Server) startPending(op *operation.Op, workspaceID string, turnNumber int32, survey *Survey) *pending {
	p := &pending{owner: op.Owner, settled: make(chan struct{}), done: make(chan struct{})}
	req := request{env: op.Env, cause: commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_TURN, turn: turnNumber}
	pause, resume := context.WithTimeout(s.closing, longestPause)
	p.resume = resume
	s.background.Go(func() {
		defer close(p.done)
		defer resume()
		ctx, cancel := context.WithTimeout(s.closing, turnCheckpointTimeout)
		defer cancel()
		p.err = s.with(ctx, workspaceID, func(w *workspace) (err error) {
			if w.latest() == nil {
				req.survey = survey
				req.settled = func() {
					close(p.settled)
					<-pause.Done()
				}
			}
			p.taken, _, err = s.take(ctx, w, req)
			return err
		})
	})
	return p
}

// Prepare begins a workspace's first checkpoint, if it has none, while its agent starts.
// A turn of the same owner that follows at once takes it for its own. The survey may be nil.
// The caller must call started once the agent's start has succeeded or failed.
func (s *Server) Prepare(op *operation.Op, workspaceID string, survey *Survey) (started func()) {
	if sources, _, _ := s.worktreesOf(workspaceID); len(sources) == 0 {
		return func() {} // The turn reports a layout that cannot be read.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Stat(filepath.Join(s.dir, workspaceID)); err == nil || s.prepared[workspaceID] != nil {
		return func() {}
	}
	p := s.startPending(op, workspaceID, 1, survey)
	s.prepared[workspaceID] = p
	s.background.Go(func() {
		<-p.done
		time.AfterFunc(preparedLife, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.prepared[workspaceID] == p {
				delete(s.prepared, workspaceID)
			}
		})
	})
	return p.resumeSoon
}

func (p *pending) resumeSoon() { time.AfterFunc(headStart, p.resume) }

// Turn takes the checkpoints of one turn. One that fails is noted, and the turn goes on.
// A nil Turn takes none.
type Turn struct {
	server      *Server
	op          *operation.Op
	workspaceID string
	number      int32

	before *pending
	// begun is closed once the checkpoint before the turn is on record, or has failed.
	begun chan struct{}
	// commandFailure keeps one cause from being noted at every command.
	commandFailure sync.Once
}

// BeginTurn starts the checkpoint before a turn, and returns at once. It returns nil for a
// turn that has no number or no worktree. The caller must call End.
func (s *Server) BeginTurn(op *operation.Op, workspaceID string, number int32) *Turn {
	if number <= 0 {
		return nil
	}
	if sources, _, err := s.worktreesOf(workspaceID); err == nil && len(sources) == 0 {
		return nil
	}
	t := &Turn{server: s, op: op, workspaceID: workspaceID, number: number, begun: make(chan struct{})}
	s.mu.Lock()
	s.runningTurns[workspaceID] = number
	t.before = s.prepared[workspaceID]
	delete(s.prepared, workspaceID)
	s.mu.Unlock()
	if t.before == nil || t.before.owner != op.Owner {
		t.before = s.startPending(op, workspaceID, number, nil)
	}
	t.before.resumeSoon()
	s.background.Go(func() {
		defer close(t.begun)
		<-t.before.done
		if err := cmp.Or(t.before.err, s.with(s.closing, workspaceID, t.recordBeginning)); err != nil {
			t.noteFailure("before this turn", err)
		}
	})
	return t
}

// recordBeginning also records a turn that has no checkpoint, lest a rewind take the one before for the last.
func (t *Turn) recordBeginning(w *workspace) error {
	began := 0
	if c := t.before.taken; c != nil && t.before.err == nil {
		began = c.Number
	}
	// Prepare took its checkpoint for the first turn's, but a task may be older than its checkpoints.
	if c := w.find(began); c != nil && len(w.history.Turns) == 0 && c.Cause == commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_TURN && c.Turn != t.number {
		renumbered := *c
		renumbered.Turn = t.number
		if _, err := w.save(renumbered); err != nil {
			return err
		}
	}
	return w.updateHistory(func(h *history) {
		switch again := h.findTurn(t.number); {
		case again == nil:
			h.Turns = append(h.Turns, turn{Number: t.number, Began: began})
		case again.Undone || again.Began == 0:
			*again = turn{Number: t.number, Began: began}
		default:
			again.Ended = 0
		}
	})
}

func (t *Turn) noteFailure(when string, err error) {
	t.op.Notef("No checkpoint could be taken %s: %s.", when, strings.TrimSuffix(apierr.Safe(err, t.op.Redactor).Message, "."))
}

// AwaitPrompt returns once nothing that the agent does can get into the checkpoint before the turn.
func (t *Turn) AwaitPrompt(ctx context.Context) error {
	if t == nil {
		return nil
	}
	select {
	case <-t.before.settled:
	case <-t.begun:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// BeforeCommand takes a checkpoint before the agent is allowed a command.
func (t *Turn) BeforeCommand(ctx context.Context, command string) {
	if t == nil {
		return
	}
	t.before.resume()
	select {
	case <-t.begun:
	case <-ctx.Done():
		return
	}
	req := request{env: t.op.Env, cause: commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_COMMAND, detail: command, turn: t.number}
	if _, err := t.server.takeIn(ctx, t.workspaceID, req); err != nil && ctx.Err() == nil {
		t.commandFailure.Do(func() { t.noteFailure("before a command", err) })
	}
}

// End takes the checkpoint after the turn, however that ended, and says if it threw work away.
func (t *Turn) End(ctx context.Context) {
	if t == nil {
		return
	}
	s := t.server
	t.before.resume()
	<-t.begun
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), turnCheckpointTimeout)
	defer cancel()
	if err := s.with(ctx, t.workspaceID, func(w *workspace) error { return t.recordEnd(ctx, w) }); err != nil {
		t.noteFailure("after this turn", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.runningTurns, t.workspaceID)
}

func (t *Turn) recordEnd(ctx context.Context, w *workspace) error {
	ended, _, err := t.server.take(ctx, w, request{env: t.op.Env, cause: commonv1.CheckpointCause_CHECKPOINT_CAUSE_AFTER_TURN, turn: t.number})
	if err != nil || ended == nil || w.history.findTurn(t.number) == nil {
		return err
	}
	if err := w.updateHistory(func(h *history) { h.findTurn(t.number).Ended = ended.Number }); err != nil {
		return err
	}
	discard, err := t.server.findDiscard(ctx, t.op.Env, w, w.find(w.history.findTurn(t.number).Began), ended)
	if err != nil {
		slog.WarnContext(ctx, "could not tell whether a turn threw work away", "error", err)
	} else if discard != nil {
		t.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Discard{Discard: discard}})
	}
	return nil
}

// endCutOffTurn ends, at a checkpoint just taken, a turn that its host did not live to end.
func (s *Server) endCutOffTurn(w *workspace, taken *checkpoint) error {
	last := w.history.lastTurn()
	s.mu.Lock()
	running := s.runningTurns[w.id]
	s.mu.Unlock()
	if last.Number == 0 || last.Ended != 0 || last.Number == running {
		return nil
	}
	return w.updateHistory(func(h *history) { h.findTurn(last.Number).Ended = taken.Number })
}
