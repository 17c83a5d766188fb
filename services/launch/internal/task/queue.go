package task

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// FindJob returns the job with an id, or nil if it has ended.
func FindJob(t *pb.Task, id int64) *pb.Job {
	for _, job := range t.GetJobs() {
		if job.GetId() == id {
			return job
		}
	}
	return nil
}

// IsTurn reports whether a job is a prompt or a retry.
func IsTurn(job *pb.Job) bool { return job.GetTurn() != nil }

func isTidy(job *pb.Job) bool { return job.GetTidy() != nil }

// KindName returns a job's kind as a word, such as "attach".
func KindName(job *pb.Job) string {
	message := job.ProtoReflect()
	return string(message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")).Name())
}

// AtRest reports whether a task has no turn under way or waiting.
func AtRest(t *pb.Task) bool { return len(t.GetPendingTurns()) == 0 }

// IsBusy reports whether a task has work that somebody may be waiting for.
func IsBusy(t *pb.Task) bool {
	return slices.ContainsFunc(t.GetJobs(), func(job *pb.Job) bool { return !isTidy(job) })
}

// GoesOnUnaided is IsBusy, but for a task that only keeps an eye on its pull requests until a person acts.
func GoesOnUnaided(t *pb.Task) bool {
	return FollowsUnaided(t) || slices.ContainsFunc(t.GetJobs(), func(job *pb.Job) bool { return !givesWay(job) })
}

// Runnable returns the jobs that need a driver: all but those that wait in the queue.
func Runnable(t *pb.Task) []*pb.Job {
	return slices.DeleteFunc(slices.Clone(t.GetJobs()), func(job *pb.Job) bool { return waitsInQueue(t, job) })
}

// waitsInQueue reports whether a job has yet to begin, and has another before it. A live
// attach never does: the agent may be asking for it, in the turn that it would wait for.
func waitsInQueue(t *pb.Task, job *pb.Job) bool {
	hasBegun := job.GetHolds() > 0 || job.GetLastStep() != noStep || job.GetStopping() || job.GetEnding() != nil
	return !hasBegun && !isFirst(t, job) && !job.GetAttach().GetLive()
}

// waitsForRoot reports whether a job is a live attach that came before the launch made a workspace.
func waitsForRoot(t *pb.Task, job *pb.Job) bool {
	return job.GetAttach().GetLive() && t.GetRootPath() == "" && !isFirst(t, job)
}

func isFirst(t *pb.Task, job *pb.Job) bool { return t.GetJobs()[0].GetId() == job.GetId() }

// setJobs is the one way to change the queue, since other fields repeat what it says of turns.
func (tx Tx) setJobs(jobs []*pb.Job) {
	t := tx.Task
	t.Jobs, t.PendingTurns, t.Stopping = jobs, nil, false
	for _, job := range jobs {
		if IsTurn(job) {
			t.PendingTurns = append(t.PendingTurns, job.GetId())
			t.Stopping = t.GetStopping() || job.GetStopping()
		}
	}
}

func (tx Tx) dropJobs(drop func(*pb.Job) bool) {
	tx.setJobs(slices.DeleteFunc(tx.Task.GetJobs(), drop))
}

// givesWay reports whether any other job takes a job's place. Every job first pays what
// a tidy would, and a follow comes back when the queue is empty.
func givesWay(job *pb.Job) bool { return isTidy(job) || isFollow(job) }

func (tx Tx) enqueue(job *pb.Job) {
	if i := slices.IndexFunc(tx.Task.GetJobs(), givesWay); i >= 0 {
		tx.announceEnd(tx.Task.GetJobs()[i], &pb.JobEnding{Outcome: cancelled})
		tx.dropJobs(givesWay)
		tx.Task.WaitingForEnvironment = false
	}
	if job.GetOrigin() != pb.JobOrigin_JOB_ORIGIN_RECOUP {
		tx.Task.FailedJob = nil
	}
	job.Attempt = 1
	if IsWaiting(tx.Task) && !tx.Task.GetStopping() && !IsTurn(job) {
		tx.insertBeforeTurns(job)
		return
	}
	tx.setJobs(append(tx.Task.GetJobs(), job))
}

// announce gives a job that is not a turn its id, which is the sequence of the event that tells of it.
func (tx Tx) announce(job *pb.Job) {
	job.Id = tx.appendJobEvent(&pb.JobEvent{Kind: &pb.JobEvent_Queued{Queued: proto.CloneOf(job)}})
}

func (tx Tx) announceEnd(job *pb.Job, ending *pb.JobEnding) {
	tx.appendJobEvent(&pb.JobEvent{JobId: job.GetId(), Kind: &pb.JobEvent_Ended{Ended: ending}})
}

func (tx Tx) appendJobEvent(event *pb.JobEvent) int64 {
	return tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Job{Job: event}})
}

// Stop drops the turns that wait or are held, and asks the one under way to end, and any job that it
// waits for. With no turn under way, it asks all other jobs to end. It ends the following of pull requests.
func (tx Tx) Stop() {
	tx.endFollow(stopped, cmp.Or(WhyStopped(tx.Task), "the task was stopped"))
	if len(tx.Task.GetHeldTurns()) > 0 {
		tx.Task.HeldTurns = nil
		tx.Note("The held prompts were dropped.")
	}
	for _, job := range tx.Task.GetJobs() {
		if IsTurn(job) {
			tx.stopTurns()
			return
		}
		tx.StopJob(job.GetId())
	}
}

// StopJob asks a job that is not a turn to end, if it has not.
func (tx Tx) StopJob(id int64) {
	if job := FindJob(tx.Task, id); job != nil && !IsTurn(job) && !isTidy(job) {
		job.Stopping = true
		if isFollow(job) {
			tx.endFollow(stopped, "the task was stopped")
		}
	}
}

func (tx Tx) stopChanges() {
	for _, job := range tx.Task.GetJobs() {
		tx.StopJob(job.GetId())
	}
}

func (tx Tx) stopTurns() {
	current := FindJob(tx.Task, tx.Task.GetCurrentTurn())
	if current != nil && !current.GetStopping() {
		current.Stopping = true
		// The agent outlives its turns, so there is something to stop even if this one holds nothing.
		JobTx{tx, current}.Hold()
		current.Hold.CloseSession = true
	}
	tx.dropJobs(func(job *pb.Job) bool { return IsTurn(job) && job != current })
}
