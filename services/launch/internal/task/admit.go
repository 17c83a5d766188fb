package task

import (
	"slices"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

const maxJobs = 2 * maxPendingTurns

// Submit adds a job that is not a turn to the queue, and gives it its id.
// chain is the work that waits for the caller, and that the job must therefore not wait for.
func (tx Tx) Submit(job *pb.Job, chain callers.Chain) error {
	t, id := tx.Task, ids.Short(tx.Task.GetId())
	if err := checkNotRemoved(t); err != nil && (job.GetRemove() == nil || t.GetRemoved()) {
		return err
	}
	attach := job.GetAttach()
	canRunNow := isFree(t) || attach.GetLive() && t.GetRootPath() != ""
	// A launch keeps the task's root to itself while its hooks and set-up run, so even a live attach waits for it.
	isLaunching := !isFree(t) && t.GetStage() == pb.Stage_STAGE_LAUNCH
	waitsForTurn := attach.GetWait() && !canRunNow || attach.GetLive() && isLaunching
	caller := slices.IndexFunc(t.GetJobs(), func(other *pb.Job) bool { return !IsTurn(other) && chain.Has(other.GetHold().GetName()) })
	switch {
	case waitsForTurn && chain.Has(t.GetId()):
		return apierr.New(apierr.WaitsForCaller,
			"task %s waits for this command to end, so nothing was changed; run the command after its turn, or with --live from the agent", id)
	case !canRunNow && !attach.GetWait():
		return errBusy(t)
	case caller >= 0:
		return apierr.New(apierr.WaitsForCaller,
			"task %s is amid the %s from which this command was run, so each would wait for the other; run the command after that has ended",
			id, KindName(t.GetJobs()[caller]))
	case len(t.GetJobs()) >= maxJobs:
		return apierr.New(apierr.WrongState, "task %s has %d jobs waiting already; let some finish, or stop the task", id, maxJobs)
	}
	tx.announce(job)
	tx.enqueue(job)
	tx.makeWay(job)
	return nil
}

// makeWay stops the jobs before a forced removal, and tells any other job what it waits for.
func (tx Tx) makeWay(job *pb.Job) {
	first := tx.Task.GetJobs()[0]
	switch {
	case IsTurn(first) || !waitsInQueue(tx.Task, job):
	case job.GetRemove().GetForce() && first.GetRemove() == nil:
		JobTx{tx, job}.Tell("Stopping the task's " + KindName(first) + " first.")
		for _, other := range tx.Task.GetJobs() {
			if other.GetRemove() == nil {
				tx.StopJob(other.GetId())
			}
		}
	default:
		JobTx{tx, job}.Tell("Waiting for the task's " + KindName(first) + " to end; `recoup task stop` ends both.")
	}
}

func errBusy(t *pb.Task) error {
	return apierr.New(apierr.WorkspaceBusy, "task %s is %s, so nothing was changed; let it finish, or stop it", ids.Short(t.GetId()), enum.Name(t.GetState()))
}

// checkNotRemoved refuses work that a removal would throw away after it had been accepted.
// A removal that may yet be refused is no obstacle: it gives way to work that comes after it.
func checkNotRemoved(t *pb.Task) error {
	isCertain := func(job *pb.Job) bool {
		return job.GetRemove() != nil && job.GetEnding() == nil && (job.GetRemove().GetForce() || job.GetLastStep() != noStep)
	}
	switch {
	case t.GetRemoved():
		return apierr.New(apierr.NotFound, "task %s has been removed", ids.Short(t.GetId()))
	case slices.ContainsFunc(t.GetJobs(), isCertain):
		return apierr.New(apierr.WrongState, "task %s is being removed, so nothing was done; start a new task", ids.Short(t.GetId()))
	}
	return nil
}
