package task

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Landings on one branch take turns. The line is no more than a time on each of their rows. It
// only saves work: if two ever pass each other, one finds the branch moved, and goes round again.

// placeOf returns a task's landing if that is in line, or else nil.
func placeOf(t *pb.Task) *pb.SyncProgress {
	if sync := SyncOf(FindJob(t, t.GetCurrentTurn())); sync.GetInLineSince() != nil {
		return sync
	}
	return nil
}

// KeepLine gives a landing its place in line, and takes it from one that waits for anything but
// its own work. It follows every change, so that no kind of wait can hold the others up.
func (tx Tx) KeepLine(now time.Time) {
	t := tx.Task
	job := FindJob(t, t.GetCurrentTurn())
	if !IsLanding(job) {
		return
	}
	// A stop alone must not do it: the step that moves the target would then seem not to have begun.
	isOver := job.GetEnding() != nil || job.GetLastStep() == StepLand
	waits := t.GetState() == AwaitingConfirmation || t.GetWait() != nil || t.GetWaitingForEnvironment() ||
		job.GetHold().GetLease() == pb.LeaseState_LEASE_STATE_WAITING || !isFirst(t, job)
	switch sync := SyncOf(job); {
	case isOver || waits:
		sync.InLineSince, sync.IsAtFront = nil, false
	case sync.GetInLineSince() == nil && (job.GetLastStep() == noStep || nextWork(t, job) == StepAwaitLine):
		sync.InLineSince = timestamppb.New(now)
	}
}

// IsAhead reports whether another task's landing must end before this one's goes on.
func IsAhead(other, t *pb.Task) bool {
	theirs, mine := placeOf(other), placeOf(t)
	if theirs == nil || other.GetId() == t.GetId() || !shareTarget(other, theirs, t, mine) {
		return false
	}
	return theirs.GetIsAtFront() || compareInLine(other, t) < 0
}

// mostAheadToBegin lets a landing check and commit its work while those just ahead of it land.
// If a whole line began at once, its first would be held up by the work of all the others.
const mostAheadToBegin = 2

// isFarBack reports whether a landing has yet to come near enough to the front to begin.
func isFarBack(job *pb.Job) bool {
	return job.GetLastStep() == noStep && !SyncOf(job).GetIsNearFront()
}

// NextAhead returns the task whose landing must end before this one takes its next step, or nil.
func NextAhead(t *pb.Task, others []*pb.Task) *pb.Task {
	ahead := slices.DeleteFunc(slices.Clone(others), func(other *pb.Task) bool { return !IsAhead(other, t) })
	slices.SortFunc(ahead, compareInLine)
	i := len(ahead) - 1
	if isFarBack(FindJob(t, t.GetCurrentTurn())) {
		i -= mostAheadToBegin
	}
	if i < 0 {
		return nil
	}
	return ahead[i]
}

func compareInLine(a, b *pb.Task) int {
	return cmp.Or(placeOf(a).GetInLineSince().AsTime().Compare(placeOf(b).GetInLineSince().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
}

func shareTarget(a *pb.Task, ofA *pb.SyncProgress, b *pb.Task, ofB *pb.SyncProgress) bool {
	for _, one := range ToSync(a, ofA.GetAsked()) {
		for _, other := range ToSync(b, ofB.GetAsked()) {
			if isSameRepository(one, other) && TargetOf(one, ofA.GetAsked()) == TargetOf(other, ofB.GetAsked()) {
				return true
			}
		}
	}
	return false
}

// isSameRepository also knows two checkouts of one repository.
func isSameRepository(a, b *materializerv1.Source) bool {
	dir := a.GetCheckout().GetCommonDir()
	return a.GetRepository() == b.GetRepository() || dir != "" && dir == b.GetCheckout().GetCommonDir()
}

// MovedUp records that the landing has come near the front, or, if it had, that it is its turn.
func (tx JobTx) MovedUp() {
	if sync := SyncOf(tx.Job); sync.GetInLineSince() != nil {
		sync.IsNearFront, sync.IsAtFront = true, !isFarBack(tx.Job)
		tx.reach(tx.Job.GetLastStep())
	}
}
