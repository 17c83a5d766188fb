package task

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	// removalRetry is how long a task stays after a try at removing it has begun.
	removalRetry = time.Hour
	// tombstoneLife lets whoever asked for a removal read how it ended.
	tombstoneLife = time.Minute
)

func checkSchedule(spec *pb.TaskSpec) error {
	if deadline := spec.GetDeadline(); deadline != nil && !deadline.IsValid() {
		return apierr.Invalid("the deadline is no valid time")
	}
	if retention := spec.GetRetention(); retention != nil && (!retention.IsValid() || retention.AsDuration() < 0) {
		return apierr.Invalid("the retention must be a duration of zero or more")
	}
	return nil
}

// Deadline returns the deadline that has yet to act, or nil.
func Deadline(t *pb.Task) *timestamppb.Timestamp {
	if t.GetDeadlineState() != pb.DeadlineState_DEADLINE_STATE_UNSPECIFIED {
		return nil
	}
	return t.GetSpec().GetDeadline()
}

// PassDeadline stops the work that the deadline finds under way.
func (tx Tx) PassDeadline() {
	switch t := tx.Task; {
	case Deadline(t) == nil:
	case AtRest(t) || t.GetStopping():
		t.DeadlineState = pb.DeadlineState_DEADLINE_STATE_PASSED
		tx.endFollow(gaveUp, "the task's deadline has passed")
	default:
		t.DeadlineState = pb.DeadlineState_DEADLINE_STATE_STOPPING
		tx.Stop()
	}
}

// WhyStopped says why a task's work is being stopped, or returns "" if a person asked.
func WhyStopped(t *pb.Task) string {
	switch {
	case t.GetDeadlineState() == pb.DeadlineState_DEADLINE_STATE_STOPPING:
		return "the task's deadline has passed"
	case t.GetRemoved():
		return "the task was removed"
	}
	return ""
}

// byDeadline turns a stop that the deadline asked for into the failure that it is.
func (tx Tx) byDeadline(end Ending) Ending {
	if tx.Task.GetDeadlineState() != pb.DeadlineState_DEADLINE_STATE_STOPPING {
		return end
	}
	if tx.Task.DeadlineState = pb.DeadlineState_DEADLINE_STATE_PASSED; end.State != Cancelled {
		return end
	}
	return Ending{State: Failed, Fault: apierr.FaultOf(apierr.Fault(apierr.DeadlineExceeded, nil,
		"the deadline passed at %s, so the task was stopped; its work is kept, and a retry has no deadline", tx.Task.GetSpec().GetDeadline().AsTime().Format(time.RFC3339)))}
}

// DateRest keeps when a task last came to rest.
func (tx Tx) DateRest(wasAtRest bool, now time.Time) {
	if !AtRest(tx.Task) {
		tx.Task.FinishedAt = nil
	} else if !wasAtRest {
		tx.Task.FinishedAt = timestamppb.New(now)
	}
}

// Retain starts the retention of a task that has come to rest, and ends that of one
// that is at work, is followed or has prompts held. A tombstone is kept for as long as it has jobs or checkpoints.
func (tx Tx) Retain(now time.Time) {
	switch t := tx.Task; {
	case t.GetRemoved() && len(t.GetJobs()) > 0:
		t.RemoveAt = nil
	case t.GetTrimmed() && IsRestorable(t, now):
		t.RemoveAt = t.GetRestorableUntil()
	case t.GetRemoved():
		t.RemoveAt = timestamppb.New(now.Add(tombstoneLife))
	case !AtRest(t) || len(t.GetHeldTurns()) > 0 || IsFollowed(t):
		t.RemoveAt = nil
	case t.GetRemoveAt() == nil && t.GetSpec().GetRetention() != nil:
		t.RemoveAt = timestamppb.New(now.Add(t.GetSpec().GetRetention().AsDuration()))
	}
}

// ClaimRemoval reports whether the task's retention is over, and if so puts the
// next try off, so that one replica makes this one.
func (tx Tx) ClaimRemoval(now time.Time) bool {
	due := tx.Task.GetRemoveAt() != nil && !now.Before(tx.Task.GetRemoveAt().AsTime())
	if due {
		tx.Task.RemoveAt = timestamppb.New(now.Add(removalRetry))
	}
	return due
}
