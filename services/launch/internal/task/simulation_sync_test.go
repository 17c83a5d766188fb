package task

import (
	"fmt"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// files names what the worktree holds, as a git tree would.
func (s *simulation) files() string { return fmt.Sprintf("%d edits on %d", s.edits, s.syncedWith) }

func (s *simulation) states() []*materializerv1.SourceState {
	return []*materializerv1.SourceState{{SourceId: "first", Tree: s.files(), Checkout: Row(s.task, "first").GetCheckout()}}
}

func (s *simulation) performOfSync(job *pb.Job, step pb.JobStep, m mishap) func(JobTx) {
	switch step {
	case StepPlanSync:
		return s.planSync(job, m)
	case StepCopyConflict:
		return func(tx JobTx) { tx.ConflictCopied(&executorv1.Scratch{Root: "/copy"}) }
	case StepApplySync:
		if base := SyncOf(job).GetPlans()[0].GetBase(); base.GetIsOwnBranch() && s.forge.taken != base.GetCommit() {
			s.forge.taken = base.GetCommit()
			s.edits++
		}
		s.syncedWith = s.plannedWith
		synced := s.first()
		return func(tx JobTx) { tx.Synced([]*materializerv1.Source{synced}) }
	case StepAwaitLine:
		return JobTx.MovedUp
	case StepLand:
		if s.task.GetSpec().GetGate() != nil && s.greenFiles != s.files() {
			s.t.Fatalf("%q lands, and the gate last passed on %q", s.files(), s.greenFiles)
		}
		return func(tx JobTx) { tx.Landed(s.now) }
	case StepAwaitTasks:
		return func(tx JobTx) { tx.AfterMet(nil) }
	case StepBaseGate:
		return func(tx JobTx) { tx.BaseChecked(gateResult(m)) }
	}
	return s.performOfFollow(step)
}

func (s *simulation) planSync(job *pb.Job, m mishap) func(JobTx) {
	plan := &materializerv1.SyncPlan{SourceId: "first", Base: &materializerv1.Base{Branch: "main"}, Before: &materializerv1.WorktreeContent{Commit: s.files()}}
	if len(SyncOf(job).GetResolutions()) == 0 {
		s.plannedWith = s.baseTip
	}
	edits := s.edits
	if SyncOf(job).GetAsked().GetSide() == headSide {
		plan.Base, s.plannedWith = &materializerv1.Base{Branch: "work", Commit: s.forge.head, IsOwnBranch: true}, s.syncedWith
		if s.forge.taken != s.forge.head {
			edits++
		}
	}
	if m == conflicts {
		plan.Conflicts = []*commonv1.Conflict{{Path: []byte("f")}}
	} else {
		after := fmt.Sprintf("%d edits on %d", edits, s.plannedWith)
		plan.After = &materializerv1.WorktreeContent{Commit: after, WorkTree: after}
	}
	return func(tx JobTx) { tx.Planned([]*materializerv1.SyncPlan{plan}) }
}

func gateResult(m mishap) *commonv1.CommandResult {
	if m == red {
		return &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_FAILED}
	}
	return &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_PASSED}
}
