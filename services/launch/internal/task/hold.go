package task

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// HoldName names a job's nth hold. Each has a name of its own, since a host refuses work for one that has ended.
func HoldName(t *pb.Task, job *pb.Job, n int32) string {
	// It begins with the task's id, by which callers.Chain knows the task's turns.
	name := fmt.Sprintf("%s-%s-%d", t.GetId(), KindName(job), job.GetId())
	if n > 1 {
		name += fmt.Sprint("-", n)
	}
	return name
}

// Hold records that the job is about to work on the host, unless it does so already.
func (tx JobTx) Hold() {
	job := tx.Job
	if job.GetHold() != nil {
		return
	}
	job.Holds++
	job.Hold = &pb.Hold{
		Name:          HoldName(tx.Task, job, job.GetHolds()),
		SettleSources: job.GetAttach() != nil || job.GetDetach() != nil || job.GetRemove() != nil,
		EnvironmentId: job.GetEnvironmentId(),
	}
}

// WaitForLease records that the host has refused a turn its lease, for now.
func (tx JobTx) WaitForLease(refusal error) {
	tx.Job.Hold.Lease = pb.LeaseState_LEASE_STATE_WAITING
	tx.Note("The prompt waits: " + apierr.From(refusal).Message + ".")
	if apierr.Is(refusal, apierr.HostFull) {
		tx.Enter(Queued)
	}
}

// Leased records that the job has the workspace.
func (tx JobTx) Leased() {
	tx.Job.Hold.Lease = pb.LeaseState_LEASE_STATE_HELD
	if IsTurn(tx.Job) && tx.Task.GetState() == Queued {
		tx.Enter(workingState(tx.Task, tx.Job))
	}
}

// Released records that the host has been cleared of a hold, the job's own or an owed one.
// If the hold has gained a duty since it was read, as it does at a stop, it stays to be released again.
// left is what could not be cleared away, or nil.
func (tx JobTx) Released(hold *pb.Hold, left error) {
	isSame := func(other *pb.Hold) bool {
		return other.GetName() == hold.GetName() && other.GetCloseSession() == hold.GetCloseSession()
	}
	tx.Task.Owed = slices.DeleteFunc(tx.Task.GetOwed(), isSame)
	isOwn := isSame(tx.Job.GetHold())
	if isOwn {
		tx.Job.Hold = nil
	}
	if left == nil {
		return
	}
	warning := "what the attach had made could not all be taken back, and the next attach tries again: " + apierr.Safe(left, nil).Message
	tx.Note("Warning: " + warning)
	if ending := tx.Job.GetEnding(); isOwn && ending.GetOutcome() == failed {
		ending.Message += "; also, " + warning
	}
}

// oweHold leaves the release of the job's hold for when the host is back.
func (tx JobTx) oweHold() {
	if hold := tx.Job.GetHold(); hold != nil {
		tx.Job.Hold = nil
		tx.owe(hold)
	}
}

// owe adds a debt to the host. One that has never answered has nothing of the task's, and is not waited for.
func (tx Tx) owe(hold *pb.Hold) {
	t := tx.Task
	isOwed := slices.ContainsFunc(t.GetOwed(), func(other *pb.Hold) bool { return other.GetName() == hold.GetName() })
	if !isOwed && HasReachedHost(t) {
		t.Owed = append(t.Owed, hold)
	}
}

// ReachedHost records that the host has answered.
func (tx JobTx) ReachedHost() { tx.Task.ReachedHost = true }

// GotPorts records the first of the ports that the host has given the task, which is 0 if it had none left.
func (tx JobTx) GotPorts(first int32) {
	tx.Task.FirstPort = first
	if first == 0 {
		tx.Note("The host has no ten free ports in a row, so RECOUP_PORT is not set. `recoup task prune` frees those of finished tasks.")
	}
}

// HasReachedHost reports whether the host may hold anything of the task's.
func HasReachedHost(t *pb.Task) bool { return t.GetReachedHost() || t.GetRootPath() != "" }

// Owe has a hold that no job has released when the host is back.
func (tx Tx) Owe(hold *pb.Hold, now time.Time) {
	tx.owe(hold)
	tx.queueTidy(now)
}

// OweStop records that the agent of a task at rest could not be stopped, because its host did not answer.
func (tx Tx) OweStop(now time.Time) {
	// A turn that has begun meanwhile needs its agent.
	if AtRest(tx.Task) {
		tx.Owe(&pb.Hold{Name: tx.Task.GetId() + "-stop", CloseSession: true}, now)
	}
}

// OwedBefore returns the debts that a job must pay before it works, in the order to pay them.
func OwedBefore(t *pb.Task, job *pb.Job) []*pb.Hold {
	var holds, removals, purges []*pb.Hold
	for _, hold := range t.GetOwed() {
		switch {
		case hold.GetCloseSession() && !isFirst(t, job):
			// The turn that this job runs beside pays it. A late stop from here could end that turn's agent.
		case hold.GetRemoveRoot():
			removals = append(removals, hold) // It needs the other leases to be gone.
		case hold.GetDropCheckpoints():
			purges = append(purges, hold) // Ending a turn, or a removal, takes one more checkpoint.
		default:
			holds = append(holds, hold)
		}
	}
	return slices.Concat(holds, removals, purges)
}

// queueTidy has what is owed paid by a job of its own, if there is no other to pay it.
func (tx Tx) queueTidy(now time.Time) {
	if len(tx.Task.GetOwed()) == 0 || len(tx.Task.GetJobs()) > 0 {
		return
	}
	job := &pb.Job{
		Origin: pb.JobOrigin_JOB_ORIGIN_RECOUP,
		Kind:   &pb.Job_Tidy{Tidy: &pb.TidyJob{Until: timestamppb.New(now.Add(plan.TidyFor))}},
	}
	tx.announce(job)
	tx.enqueue(job)
}

// tryLater puts a tidy's next attempt off, or gives up once its time is over.
func (tx JobTx) tryLater(cause error, now time.Time) {
	if now.After(tx.Job.GetTidy().GetUntil().AsTime()) {
		tx.end(cause)
		return
	}
	tx.Job.NotBefore = timestamppb.New(now.Add(plan.TidyPause(tx.Job.GetAttempt())))
	tx.Job.Attempt++
}
