package store

import (
	"time"

	"github.com/recoup/recoup/internal/server/metrics"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// move is one change to a task, with what follows from any change.
type move struct {
	change      func(task.Tx) error
	wantsNotice func(taskID string) bool

	launched bool
	// healed is what the turn under way was to record, if it now has.
	healed  *commonv1.Heal
	failure *pb.TaskFailure
}

func (m *move) make(stored *storedTx) error {
	t := stored.Record
	before, stamp := t.GetState(), t.GetActiveError().GetStamp()
	standing, turn := task.StandingOf(t), task.FindJob(t, t.GetCurrentTurn()).GetTurn()
	heal, wasAtRest := turn.GetHeal(), task.AtRest(t)
	tx := task.Tx{Task: t, Append: func(e *pb.TaskEvent) int64 {
		e.CurrentTurn, e.TurnNumber = t.GetCurrentTurn(), t.GetTurnNumber()
		return stored.Append(e)
	}}
	err := m.change(tx)
	tx.DateRest(wasAtRest, time.Now())
	tx.KeepFollowing()
	tx.Retain(time.Now())
	tx.KeepLine(time.Now())
	if notice := task.NoticeSince(standing, t, time.Now()); notice != nil && m.wantsNotice(t.GetId()) {
		tx.Queue(notice)
	}
	if turn.GetHeal() == nil {
		m.healed = heal
	}
	m.launched = before == task.Launching && t.GetState() == task.Running
	if t.GetActiveError().GetStamp() != stamp {
		m.failure = t.GetActiveError()
	}
	return err
}

// count takes the transaction's error, so that only what was stored is counted.
func (m *move) count(err error) error {
	switch {
	case err != nil:
	case m.healed != nil:
		metrics.Healed(m.healed.GetKind())
	case m.launched:
		metrics.Launched()
	case m.failure.GetStage() == pb.Stage_STAGE_LAUNCH:
		metrics.LaunchFailed(m.failure.GetCategory())
	}
	return err
}
