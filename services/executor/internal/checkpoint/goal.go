package checkpoint

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

// goal is where a rewind leads.
type goal struct {
	// bySource has the checkpoint for each worktree that goes back.
	bySource map[string]*checkpoint
	// checkpoint is the one for all of them. It is nil for remade worktrees.
	checkpoint *checkpoint
	undoneTurn int32
	remade     []string
}

func (w *workspace) chooseGoal(req *executorv1.RewindRequest, sources []layout.Source) (to goal, err error) {
	to = goal{bySource: map[string]*checkpoint{}, remade: req.GetRemadeSourceIds()}
	switch {
	case len(to.remade) > 0 && req.GetCheckpointId() != "":
		return to, apierr.Invalid("give checkpoint_id or remade_source_ids, not both")
	case len(to.remade) > 0:
		for _, source := range sources {
			if c := w.latestWork(source.ID); c != nil && slices.Contains(to.remade, source.ID) {
				to.bySource[source.ID] = c
			}
		}
		return to, nil
	case len(sources) == 0:
		return to, apierr.New(apierr.WrongState, "the task has no worktree of its own, so there is nothing to rewind")
	case req.GetCheckpointId() != "":
		to.checkpoint, err = w.named(req.GetCheckpointId())
	default:
		to.checkpoint, to.undoneTurn, err = w.beforeLastTurn()
	}
	if err != nil {
		return to, err
	}
	for _, source := range sources {
		if to.checkpoint.find(source.ID) != nil {
			to.bySource[source.ID] = to.checkpoint
		}
	}
	if len(to.bySource) == 0 {
		return to, w.notFound("checkpoint %s has none of the worktrees that the task has now", to.checkpoint.id())
	}
	return to, nil
}

func (w *workspace) named(id string) (*checkpoint, error) {
	number, err := strconv.Atoi(id)
	if err != nil || w.find(number) == nil {
		return nil, w.notFound("there is no checkpoint %.40q", id)
	}
	return w.find(number), nil
}

// beforeLastTurn passes over the turns that are undone already, so each rewind goes back one more.
func (w *workspace) beforeLastTurn() (*checkpoint, int32, error) {
	for _, t := range slices.Backward(w.history.Turns) {
		if t.Undone {
			continue
		}
		if w.find(t.Began) == nil {
			return nil, 0, w.notFound("no checkpoint from before turn %d is kept", t.Number)
		}
		return w.find(t.Began), t.Number, nil
	}
	if len(w.history.Turns) > 0 {
		return nil, 0, w.notFound("every turn has been undone already")
	}
	return nil, 0, w.notFound("no turn has a checkpoint")
}

func (w *workspace) notFound(format string, args ...any) error {
	return apierr.New(apierr.NotFound, "%s; `recoup task checkpoints %s` lists the checkpoints that are kept", fmt.Sprintf(format, args...), w.id)
}

// latest returns the number of the newest checkpoint that any worktree goes back to, or 0.
func (to goal) latest() (number int) {
	for _, c := range to.bySource {
		number = max(number, c.Number)
	}
	return number
}

// markTurns records which turns are undone once the worktrees are at the goal.
func (to goal) markTurns(h *history) {
	switch {
	case to.undoneTurn != 0:
		h.findTurn(to.undoneTurn).Undone = true
	case to.checkpoint != nil:
		for i, t := range h.Turns {
			later := t.Began >= to.checkpoint.Number || t.Number > to.checkpoint.Turn
			h.Turns[i].Undone = later || slices.Contains(to.checkpoint.UndoneTurns, t.Number)
		}
	}
}
