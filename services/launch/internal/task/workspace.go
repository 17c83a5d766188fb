package task

import (
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// The results of the steps that change a workspace outside a turn.

// Staged records the sources that an attach has put on disk. They are not yet the task's.
func (tx JobTx) Staged(added []*materializerv1.Source) {
	tx.Job.LastStep, tx.Job.GetAttach().Staged = StepStage, added
	if len(added)+len(tx.Task.GetSources()) > sources.Max {
		tx.end(apierr.Invalid("a task has at most %d sources; detach some first", sources.Max))
	}
}

// MovedAgent records that an attach may have stopped the agent, which its release must then bring back.
func (tx JobTx) MovedAgent() { tx.Job.Hold.ReopenSession = true }

// Adopted is the commit point of an attach. With stay, the agent keeps its directory.
func (tx JobTx) Adopted(stay bool) {
	if tx.Job.GetStopping() {
		return
	}
	tx.Job.LastStep = StepAdopt
	tx.Observe(tx.Job.GetAttach().GetHeals())
	tx.Attach(tx.Job.GetAttach().GetStaged(), stay)
}

// Published records the branches and pull requests that a publish has left.
func (tx JobTx) Published(updated []*materializerv1.Source, now time.Time) {
	tx.Job.LastStep, tx.Task.Position = StepPublish, nil
	tx.settleLateReplies(updated)
	tx.UpdateSources(updated)
	if UntilMergedOf(tx.Task, tx.Job) != nil && !tx.Job.GetStopping() {
		tx.beginFollow(now)
	}
}

// RemovalChecked records that a detach or a removal would lose nothing.
func (tx JobTx) RemovalChecked() {
	isOtherWork := func(job *pb.Job) bool {
		return job.GetRemove() == nil && !job.GetStopping() && !isWaitingTurn(tx.Task, job)
	}
	switch {
	case tx.Job.GetStopping():
	case tx.Job.GetRemove() != nil && slices.ContainsFunc(tx.Task.GetJobs(), isOtherWork):
		tx.end(apierr.New(apierr.WorkspaceBusy, "task %s has just been given more work, so it was not removed; let that finish, or stop it", ids.Short(tx.Task.GetId())))
	default:
		tx.Job.LastStep = StepCheckRemoval
	}
}

// Detached records that a source has gone from the host.
func (tx JobTx) Detached(gone *materializerv1.Source) {
	tx.Job.LastStep = StepRemove
	tx.Detach(gone)
}

// Removed turns the task into a tombstone, which lasts until its jobs have ended and its checkpoints have gone.
func (tx JobTx) Removed() {
	tx.Job.LastStep = StepRemove
	tx.Task.Removed, tx.Task.HeldTurns = true, nil
	tx.stopTurns()
	tx.stopChanges()
	if tx.Job.GetRemove().GetPurge() {
		tx.owePurge()
	}
}

// canRemoveWithoutHost keeps a task from being held for ever by a host that is gone, or that it never reached.
func (tx JobTx) canRemoveWithoutHost() bool {
	remove := tx.Job.GetRemove()
	return remove != nil && (remove.GetForce() || tx.Task.GetRootPath() == "")
}

// RemoveWithoutHost removes the task at once, and leaves its root for when the host is back.
func (tx JobTx) RemoveWithoutHost() {
	tx.Removed()
	if HasReachedHost(tx.Task) {
		tx.Tell("The host does not answer. The task's files there are removed when it is back.")
		tx.owe(&pb.Hold{Name: tx.Task.GetId() + "-removal", RemoveRoot: true, SettleSources: true})
	}
}

// RemoveAtOnce is for a forced removal that has found the host away. It passes the queue, and stops all that is in it.
func (tx Tx) RemoveAtOnce(job *pb.Job) error {
	if tx.Task.GetRemoved() {
		return checkNotRemoved(tx.Task)
	}
	tx.announce(job)
	tx.enqueue(job)
	JobTx{tx, job}.RemoveWithoutHost()
	return nil
}
