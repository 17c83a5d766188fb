package task

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// removalRetry is how long a task stays after a try at removing it has begun.
const removalRetry = time.Hour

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
func (c Change) PassDeadline() {
	switch t := c.Task; {
	case Deadline(t) == nil:
	case AtRest(t) || t.GetStopping():
		t.DeadlineState = pb.DeadlineState_DEADLINE_STATE_PASSED
	default:
		t.DeadlineState = pb.DeadlineState_DEADLINE_STATE_STOPPING
		c.Stop()
	}
}

// byDeadline turns a stop that the deadline asked for into the failure that it is.
func (c Change) byDeadline(end Ending) Ending {
	if c.Task.GetDeadlineState() != pb.DeadlineState_DEADLINE_STATE_STOPPING {
		return end
	}
	if c.Task.DeadlineState = pb.DeadlineState_DEADLINE_STATE_PASSED; end.State != Cancelled {
		return end
	}
	return Ending{State: Failed, Fault: apierr.FaultOf(apierr.Fault(apierr.DeadlineExceeded, nil,
		"the deadline passed at %s, so the task was stopped; its work is kept, and a retry has no deadline", c.Task.GetSpec().GetDeadline().AsTime().Format(time.RFC3339)))}
}

// Retain starts the retention of a task that has come to rest, and ends that of one
// that is at work or has prompts held.
func (c Change) Retain(now time.Time) {
	switch t := c.Task; {
	case !AtRest(t) || len(t.GetHeldTurns()) > 0:
		t.RemoveAt = nil
	case t.GetRemoveAt() == nil && t.GetSpec().GetRetention() != nil:
		t.RemoveAt = timestamppb.New(now.Add(t.GetSpec().GetRetention().AsDuration()))
	}
}

// ClaimRemoval reports whether the task's retention is over, and if so puts the
// next try off, so that one replica makes this one.
func (c Change) ClaimRemoval(now time.Time) bool {
	due := c.Task.GetRemoveAt() != nil && !now.Before(c.Task.GetRemoveAt().AsTime())
	if due {
		c.Task.RemoveAt = timestamppb.New(now.Add(removalRetry))
	}
	return due
}
