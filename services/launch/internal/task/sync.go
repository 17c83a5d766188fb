package task

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// How a sync or a landing begins and ends. Each is a turn with no prompt, so it has a
// turn's gate, run, failure and retry. A landing is a sync that then moves the base.

// SyncOf returns how far a job has come with its sync, or nil if it is none.
func SyncOf(job *pb.Job) *pb.SyncProgress { return job.GetTurn().GetSync() }

// IsLanding reports whether a job is a landing.
func IsLanding(job *pb.Job) bool { return SyncOf(job).GetAsked().GetLand() != nil }

// ToSync returns the worktrees that a sync is about. One that started from a tag has no base to follow.
func ToSync(t *pb.Task, asked *pb.Sync) []*materializerv1.Source {
	return slices.DeleteFunc(Worktrees(t), func(s *materializerv1.Source) bool {
		if asked.GetSourceId() != "" {
			return s.GetId() != asked.GetSourceId()
		}
		return asked.GetLand() == nil && s.GetCheckout().GetBaseBranch() == ""
	})
}

// IsSyncing reports whether the very sync that is asked for is under way.
func IsSyncing(t *pb.Task, asked *pb.Sync) bool {
	current := FindJob(t, t.GetCurrentTurn())
	return SyncOf(current) != nil && !current.GetStopping() && proto.Equal(SyncOf(current).GetAsked(), asked)
}

// CheckSync refuses what Sync would.
func CheckSync(t *pb.Task, asked *pb.Sync) error {
	id, into := ids.Short(t.GetId()), asked.GetLand().GetInto()
	_, isKnown := materializerv1.SyncMethod_name[int32(asked.GetMethod())]
	switch {
	case !isKnown:
		return apierr.Invalid("there is no method %d; choose a rebase, a merge or a squash", asked.GetMethod())
	case into != "" && !sources.IsBranchName(into):
		return apierr.Invalid("%.200q is not a name that git takes for a branch", into)
	case (asked.GetSourceId() != "" || asked.GetSide() != 0) && !isSideOfFollowed(t, asked):
		return apierr.Invalid("a sync with a pull request takes a source whose pull request has been followed, one of its two sides, and no landing")
	case IsSyncing(t, asked):
		return nil
	case asked.GetLand() != nil && IsFollowed(t):
		return apierr.New(apierr.WrongState, "task %s follows its pull request; merge that, or run `recoup task stop %[1]s` and then land it", id)
	case !AtRest(t):
		return errBusy(t)
	}
	if err := checkNotRemoved(t); err != nil {
		return err
	}
	if !HasWorktree(t) {
		return apierr.New(apierr.WrongState, "task %s has no worktree; linked folders and checkouts are your own, and Recoup leaves them alone", id)
	}
	return checkBases(t, asked)
}

func isSideOfFollowed(t *pb.Task, asked *pb.Sync) bool {
	return (asked.GetSide() == baseSide || asked.GetSide() == headSide) && asked.GetLand() == nil && Followed(t, asked.GetSourceId()) != nil
}

func checkBases(t *pb.Task, asked *pb.Sync) error {
	const noBranch = "task %s started from a tag or a commit, and not from a branch; `recoup task land %[1]s --into BRANCH` names one"
	worktrees := ToSync(t, asked)
	if len(worktrees) == 0 {
		return apierr.New(apierr.WrongState, noBranch, ids.Short(t.GetId()))
	}
	if asked.GetLand() == nil {
		return nil
	}
	for _, source := range worktrees {
		if err := checkCanLand(source); err != nil {
			return err
		}
		if TargetOf(source, asked) == "" {
			return apierr.New(apierr.WrongState, noBranch, ids.Short(t.GetId()))
		}
	}
	return nil
}

func checkCanLand(source *materializerv1.Source) error {
	if sources.IsURL(source.GetRepository()) {
		return apierr.New(apierr.WrongState, "%s is a URL, and a landing moves only a branch on your own machine; push the task, or start it from a clone", source.GetRepository())
	}
	return nil
}

// TargetOf returns the local branch that a landing moves for a source, or "" for a mere sync.
func TargetOf(source *materializerv1.Source, asked *pb.Sync) string {
	switch land := asked.GetLand(); {
	case land == nil:
		return ""
	case land.GetInto() != "":
		return land.GetInto()
	}
	return source.GetCheckout().GetBaseBranch()
}

// Sync begins a sync or a landing, whose git gets the variables that have the id.
func (tx Tx) Sync(asked *pb.Sync, environmentID string) error {
	if err := CheckSync(tx.Task, asked); err != nil || IsSyncing(tx.Task, asked) {
		return err
	}
	job := newTurn(tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Sync{Sync: asked}}), pb.JobOrigin_JOB_ORIGIN_PERSON)
	job.EnvironmentId = environmentID
	tx.beginSync(job, asked)
	return nil
}

// landAsAsked follows a green turn of a task that was started to be landed.
func (tx Tx) landAsAsked() {
	asked := &pb.Sync{Land: new(pb.Land)}
	tx.beginSync(newTurn(tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Sync{Sync: asked}}), pb.JobOrigin_JOB_ORIGIN_RECOUP), asked)
}

// beginSync leaves any prompts that are held as they are, since it does not answer their failure.
func (tx Tx) beginSync(job *pb.Job, asked *pb.Sync) {
	t := tx.Task
	agentHasFinished := t.GetStage() == pb.Stage_STAGE_GATE || t.GetStage() == pb.Stage_STAGE_SYNC || t.GetState() == Completed
	if !agentHasFinished {
		t.Unfinished = &pb.Unfinished{State: t.GetState(), Stage: t.GetStage(), Failure: t.GetActiveError()}
	}
	t.ActiveError, t.LastSync, t.LastSyncOutcome = nil, asked, pb.JobOutcome_JOB_OUTCOME_UNSPECIFIED
	job.GetTurn().Sync = &pb.SyncProgress{Asked: asked, StaysCompleted: t.GetState() == Completed}
	tx.enqueue(job)
	tx.beginTurn()
	if t.GetUnfinished() != nil && asked.GetLand() != nil {
		tx.Note("Warning: the task was " + enum.Name(t.GetUnfinished().GetState()) + " before its agent had finished, so this work may be incomplete.")
	}
	if t.GetSpec().GetGate() == nil && asked.GetLand() != nil {
		tx.Note("The task has no gate, so nothing is tested before it lands.")
	}
}

// StopSync asks a sync or a landing to end, if one is under way.
func (tx Tx) StopSync() {
	if SyncOf(FindJob(tx.Task, tx.Task.GetCurrentTurn())) != nil {
		tx.stopTurns()
	}
}

// workingState is the state in which a turn begins.
func workingState(t *pb.Task, job *pb.Job) pb.TaskState {
	switch {
	case IsLanding(job):
		return Landing
	case SyncOf(job) != nil:
		return Syncing
	case awaitsTasks(t):
		return Waiting
	}
	return Launching
}

// endSync returns the state that a task is in after a sync. Only an agent that has finished makes it completed.
func (tx Tx) endSync(sync *pb.SyncProgress, state pb.TaskState) pb.TaskState {
	t := tx.Task
	t.LastSyncOutcome = map[pb.TaskState]pb.JobOutcome{Completed: succeeded, Failed: failed, Cancelled: cancelled}[state]
	if state == Failed {
		return state
	}
	t.ActiveError = nil
	if sync.GetStaysCompleted() {
		return Completed
	}
	was := t.GetUnfinished()
	if was == nil {
		return state
	}
	t.Unfinished, t.Stage, t.ActiveError = nil, was.GetStage(), was.GetFailure()
	return was.GetState()
}

// removeIfAsked follows a landing that has ended.
func (tx JobTx) removeIfAsked() {
	if !SyncOf(tx.Job).GetAsked().GetLand().GetRemove() || tx.Task.GetLastSyncOutcome() != succeeded {
		return
	}
	removal := &pb.Job{Origin: tx.Job.GetOrigin(), EnvironmentId: tx.Job.GetEnvironmentId(), Kind: &pb.Job_Remove{Remove: new(pb.RemoveJob)}}
	if len(tx.Task.GetHeldTurns()) > 0 || tx.Submit(removal, nil) != nil {
		tx.Note("The task is not removed, since it has been given more to do.")
	}
}
