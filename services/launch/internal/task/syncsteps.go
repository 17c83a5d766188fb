package task

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// The results of the steps of a sync or a landing.

const (
	maxRounds    = 20
	maxBaseMoves = 10
)

// ChangesWorktree reports whether there is anything to apply of a plan that has no conflicts.
func ChangesWorktree(plan *materializerv1.SyncPlan) bool {
	return plan.GetBefore().GetCommit() != plan.GetAfter().GetCommit()
}

func hasSomethingNew(plan *materializerv1.SyncPlan) bool { return !plan.GetHasNothingNew() }

// CommitMessage is for what a landing finds uncommitted.
func CommitMessage(t *pb.Task, job *pb.Job) string {
	if SyncOf(job).GetHasFix() {
		return "Fix the gate after: " + t.GetTitle()
	}
	return t.GetTitle()
}

// hasPassed reports whether the gate has passed on the very files that the task has. What a link leads to is not known.
func hasPassed(t *pb.Task) bool {
	return len(t.GetCheckedTrees()) == len(t.GetSources()) && maps.Equal(t.GetCheckedTrees(), t.GetPassedTrees())
}

// IsAsPlanned reports whether the worktrees hold just what a sync has planned.
func IsAsPlanned(t *pb.Task, states []*materializerv1.SourceState) bool {
	return maps.Equal(t.GetCheckedTrees(), treesOf(states))
}

func treesOf(states []*materializerv1.SourceState) map[string]string {
	trees := map[string]string{}
	for _, state := range states {
		if state.GetTree() != "" {
			trees[state.GetSourceId()] = state.GetTree()
		}
	}
	return trees
}

// reach records a step of a sync. The next may be one that a stop cannot cut short, so a stop is heeded here.
func (tx JobTx) reach(step pb.JobStep) {
	tx.Job.LastStep = step
	next := nextWork(tx.Task, tx.Job)
	if !tx.Job.GetStopping() && (next == StepApplySync || next == StepGate) {
		SyncOf(tx.Job).StaysCompleted = false
	}
	switch {
	case tx.Job.GetEnding() != nil || next == noStep:
	case tx.Job.GetStopping():
		tx.Job.Ending = &pb.JobEnding{Outcome: cancelled}
	case next == StepGate:
		tx.Enter(Checking)
	case next != StepStartRecovery && next != StepBaseGate:
		tx.Enter(workingState(tx.Task, tx.Job))
	}
}

// goRound begins a sync again, from what the worktrees and the bases have by now.
func (tx JobTx) goRound(why string) {
	sync := SyncOf(tx.Job)
	sync.Plans, sync.Copy, sync.Resolutions = nil, nil, nil
	if tx.nextRound() && why != "" {
		tx.Note(why)
	}
	tx.reach(noStep)
}

// nextRound gives the steps that follow new names on the host. It ends a job that has had too many.
func (tx JobTx) nextRound() bool {
	sync := SyncOf(tx.Job)
	sync.Round++
	tx.Task.RunId = ""
	if sync.GetRound() < maxRounds {
		return true
	}
	tx.end(apierr.Fault(apierr.SyncRefused, nil, "the base or the worktree has changed again in each of %d rounds; retry when they are quiet", maxRounds))
	return false
}

// Planned records what the sync would make of each worktree.
func (tx JobTx) Planned(plans []*materializerv1.SyncPlan) {
	t, sync := tx.Task, SyncOf(tx.Job)
	if len(sync.GetResolutions()) > 0 && slices.ContainsFunc(plans, hasConflicts) {
		tx.Note("The worktree has changed while its conflict was being resolved, so that is done again.")
	}
	sync.Plans, sync.Resolutions = plans, nil
	t.CheckedTrees, t.Position = map[string]string{}, nil
	for _, plan := range plans {
		t.CheckedTrees[plan.GetSourceId()] = plan.GetAfter().GetWorkTree()
		if !hasConflicts(plan) && !ChangesWorktree(plan) && !IsLanding(tx.Job) {
			source := Row(t, plan.GetSourceId())
			tx.Note(fmt.Sprintf("%s is up to date with %s.", sources.Name(source), plan.GetBase().GetBranch()))
			adoptNewBase(source.GetCheckout(), plan.GetBase())
		}
	}
	if !slices.ContainsFunc(plans, hasConflicts) && !slices.ContainsFunc(plans, ChangesWorktree) {
		tx.tookCommits()
	}
	tx.reach(StepPlanSync)
}

// adoptNewBase records the branch that has taken a deleted base's place, for a sync with nothing to apply.
func adoptNewBase(k *materializerv1.Checkout, base *materializerv1.Base) {
	if base.GetBranch() != k.GetBaseBranch() {
		sources.SetBase(k, base)
	}
}

// Synced records that the worktrees are as planned.
func (tx JobTx) Synced(updated []*materializerv1.Source) {
	t := tx.Task
	tx.UpdateSources(updated)
	tx.tookCommits()
	t.GateResult, t.Position = nil, nil
	for _, plan := range SyncOf(tx.Job).GetPlans() {
		if ChangesWorktree(plan) {
			t.BaseMoves = keepLatest(append(t.BaseMoves, baseMove(Row(t, plan.GetSourceId()), plan)), maxBaseMoves)
		}
	}
	if IsLanding(tx.Job) && !SyncOf(tx.Job).GetIsAtFront() {
		tx.goRound("") // Others may have landed while it was out of the line.
		return
	}
	tx.reach(StepApplySync)
}

// Landed records that each target has the task's work.
func (tx JobTx) Landed(now time.Time) {
	t := tx.Task
	for _, plan := range SyncOf(tx.Job).GetPlans() {
		landing := &pb.Landing{
			SourceId:   plan.GetSourceId(),
			Repository: Row(t, plan.GetSourceId()).GetRepository(),
			Branch:     plan.GetBase().GetBranch(),
			Commit:     plan.GetAfter().GetCommit(),
			LandedAt:   timestamppb.New(now),
			NothingNew: plan.GetHasNothingNew(),
		}
		if landing.GetNothingNew() {
			landing.Commit = plan.GetBase().GetCommit()
		}
		tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Landed{Landed: landing}})
		tx.keepLanding(landing, ChangesWorktree(plan))
	}
	t.Landed, t.Position = true, nil
	tx.Job.LastStep = StepLand
}

// keepLanding does not let a second landing that had nothing to do hide where the first went,
// unless the branch had to be rewritten: the target may then no longer have that commit.
func (tx Tx) keepLanding(landing *pb.Landing, wasRewritten bool) {
	all := tx.Task.GetLandings()
	switch i := slices.IndexFunc(all, func(l *pb.Landing) bool { return l.GetSourceId() == landing.GetSourceId() }); {
	case i < 0:
		tx.Task.Landings = keepLatest(append(all, landing), sources.Max)
	case !landing.GetNothingNew():
		all[i] = landing
	case wasRewritten || all[i].GetBranch() != landing.GetBranch():
		landedBefore := attention.BroughtWork(all[i])
		all[i] = proto.CloneOf(landing)
		all[i].LandedBefore = landedBefore
	}
}

// doubtSync amends the loss of a host, which finishes what it has begun when it is back.
func (tx JobTx) doubtSync(step pb.JobStep) {
	if ending := tx.Job.GetEnding(); (step == StepApplySync || step == StepLand) && ending.GetFault() != nil {
		ending.Message += "; the last step was made whole or not at all, and a retry finds out which"
		ending.Fault.Message = ending.GetMessage()
	}
}

func baseMove(source *materializerv1.Source, plan *materializerv1.SyncPlan) string {
	how := "rebased onto it"
	if plan.GetMethod() == materializerv1.SyncMethod_SYNC_METHOD_MERGE {
		how = "merged with it"
	}
	if plan.GetBase().GetIsOwnBranch() {
		return fmt.Sprintf("- In %q, somebody has pushed to your branch, which now has their work too. Commits taken in: %d.", sources.Name(source), plan.GetBehind())
	}
	// The quotes keep a name from passing for more of the prompt.
	return fmt.Sprintf("- In %q, the base %q is now at %.12s, and your work was %s. Commits taken in: %d.",
		sources.Name(source), plan.GetBase().GetBranch(), plan.GetBase().GetCommit(), how, plan.GetBehind())
}
