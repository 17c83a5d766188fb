package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// fetchTimeout is in place of the usual deadline of a call. Git has shorter ones of its own.
const fetchTimeout = time.Hour

// planSync works out what each worktree would become. All are planned before any changes.
func planSync(ctx context.Context, s *step) error {
	sync := task.SyncOf(s.job)
	var plans []*materializerv1.SyncPlan
	for _, source := range task.ToSync(s.task, sync.GetAsked()) {
		req := &materializerv1.PlanSyncRequest{
			Source:     source,
			Method:     sync.GetAsked().GetMethod(),
			ForLanding: task.IsLanding(s.job),
			Title:      s.task.GetTitle(),
			Resolution: forSource(sync.GetResolutions(), source),
		}
		base, err := s.baseOf(ctx, source)
		if err != nil {
			return err
		}
		op, record, err := s.operation(ctx, "sync-"+source.GetId())
		if err != nil {
			return err
		}
		req.Operation, req.Base = op, base
		plan, err := hostclient.Follow(ctx, s.host.Merge.PlanSync, req, record)
		if err != nil {
			return err
		}
		plans = append(plans, plan)
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Planned(plans) })
}

// forSource returns the item that is about a source, or nil.
func forSource[T interface{ GetSourceId() string }](items []T, source *materializerv1.Source) (found T) {
	if i := slices.IndexFunc(items, func(item T) bool { return item.GetSourceId() == source.GetId() }); i >= 0 {
		return items[i]
	}
	return found
}

// baseOf returns what a source is to sync with, once the task's host has that commit.
func (s *step) baseOf(ctx context.Context, source *materializerv1.Source) (*materializerv1.Base, error) {
	sync := task.SyncOf(s.job)
	if len(sync.GetResolutions()) > 0 {
		return forSource(sync.GetPlans(), source).GetBase(), nil // A resolution fits no other.
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	found, err := transfer.Base(ctx, s.host, &materializerv1.FindBaseRequest{
		Source:        source,
		LocalBranch:   task.TargetOf(source, sync.GetAsked()),
		EnvironmentId: s.environmentID(),
		Side:          sync.GetAsked().GetSide(),
		BaseBranch:    task.Followed(s.task, source.GetId()).GetBaseBranch(),
	})
	if err != nil || len(found.GetNotes()) == 0 {
		return found.GetBase(), err
	}
	return found.GetBase(), s.changeAt(ctx, records.Once(s.markName("base/"+source.GetId())), func(tx task.JobTx) {
		for _, note := range found.GetNotes() {
			tx.Note(note)
		}
	})
}

// copyConflict makes a copy of the workspace that has every worktree merged, with its conflicts.
func copyConflict(ctx context.Context, s *step) error {
	checkouts, err := s.checkouts(ctx, func(source *materializerv1.Source, _ *materializerv1.SourceState) string {
		plan := forSource(task.SyncOf(s.job).GetPlans(), source)
		return cmp.Or(plan.GetConflictCommit(), plan.GetAfter().GetCommit())
	})
	if err != nil {
		return err
	}
	op, record, err := s.operation(ctx, "copy")
	if err != nil {
		return err
	}
	dir, isRoot := task.TreeToCopy(s.task)
	req := &executorv1.CreateScratchRequest{Operation: op, ScratchId: op.GetOwner(), Directory: dir, CutLinks: isRoot, Checkouts: checkouts}
	copied, err := hostclient.Follow(ctx, s.host.Patches.CreateScratch, req, record)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.ConflictCopied(copied) })
}

// checkouts prepares for a copy in which each worktree has the commit that choose gives, if it gives one.
func (s *step) checkouts(ctx context.Context, choose func(*materializerv1.Source, *materializerv1.SourceState) string) (all []*executorv1.ScratchCheckout, _ error) {
	states, err := s.host.Inspect(ctx, s.task.GetSources(), s.environmentID())
	if err != nil {
		return nil, err
	}
	for _, source := range s.task.GetSources() {
		state := forSource(states, source)
		if commit := choose(source, state); commit != "" && !sources.IsLink(source) {
			all = append(all, &executorv1.ScratchCheckout{Directory: source.GetCheckout().GetPath(), Commit: commit, KeptPaths: state.GetSetupLinks()})
		}
	}
	return all, s.change(ctx, task.JobTx.UsesScratch)
}

func applySync(ctx context.Context, s *step) error {
	op, record, err := s.operation(ctx, "apply_sync")
	if err != nil {
		return err
	}
	req := &materializerv1.ApplySyncRequest{Operation: op}
	for _, plan := range task.SyncOf(s.job).GetPlans() {
		if task.ChangesWorktree(plan) {
			req.Sources, req.Plans = append(req.Sources, task.Row(s.task, plan.GetSourceId())), append(req.Plans, plan)
		}
	}
	synced, err := hostclient.Follow(ctx, s.host.Merge.ApplySync, req, record)
	if err != nil {
		return err
	}
	// A landing has committed everything, so its branch is all that a deleted worktree would need.
	if !task.IsLanding(s.job) {
		if err := s.checkpointIfPossible(ctx, "checkpoint_after", commonv1.CheckpointCause_CHECKPOINT_CAUSE_AFTER_SYNC); err != nil {
			return err
		}
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Synced(synced.GetSources()) })
}

// awaitLine waits for the landings on the same branch that are ahead.
func awaitLine(ctx context.Context, s *step) error {
	for {
		others, err := s.store.All(ctx, store.Active)
		if err != nil {
			return err
		}
		ahead := task.NextAhead(s.task, others)
		if ahead == nil {
			return s.change(ctx, task.JobTx.MovedUp)
		}
		note := func(tx task.JobTx) {
			tx.Note(fmt.Sprintf("Waiting for task %s to land first.", ids.Short(ahead.GetId())))
		}
		if err := s.changeAt(ctx, records.Once(s.markName("await_line/"+ahead.GetId())), note); err != nil {
			return err
		}
		_, err = s.store.Await(ctx, ahead.GetId(), func(other *pb.Task) bool { return !task.IsAhead(other, s.task) })
		if err != nil && !apierr.Is(err, apierr.NotFound) {
			return err
		}
	}
}

// checkUnchanged makes sure that a landing's gate is about to judge the very commits that would land.
func (s *step) checkUnchanged(ctx context.Context) error {
	// After a restart the gate may be running, and writing files of its own.
	mark := records.Once(s.markName("gate/unchanged"))
	if checked, err := s.store.Position(ctx, s.taskID, mark.Name); checked > 0 || err != nil {
		return err
	}
	states, err := s.host.InspectWithTrees(ctx, s.task.GetSources(), s.environmentID())
	if err != nil {
		return err
	}
	if !task.IsAsPlanned(s.task, states) {
		return apierr.New(apierr.Stale, "a worktree has changed since its work was committed")
	}
	return s.changeAt(ctx, mark, func(task.JobTx) {})
}

// land moves each target to the very commit that the gate has judged.
func land(ctx context.Context, s *step) error {
	op, record, err := s.operation(ctx, "land")
	if err != nil {
		return err
	}
	req := &materializerv1.AdvanceBranchesRequest{Operation: op}
	for _, plan := range task.SyncOf(s.job).GetPlans() {
		if plan.GetHasNothingNew() {
			continue
		}
		source, commit := task.Row(s.task, plan.GetSourceId()), plan.GetAfter().GetCommit()
		if err := transfer.CommitBack(ctx, s.host, source, commit, s.environmentID()); err != nil {
			return err
		}
		req.Advances = append(req.Advances, &materializerv1.Advance{
			Repository: source.GetRepository(),
			Branch:     plan.GetBase().GetBranch(),
			FromCommit: plan.GetBase().GetCommit(),
			ToCommit:   commit,
		})
	}
	if _, err := hostclient.Follow(ctx, s.host.Home.Merge.AdvanceBranches, req, record); err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Landed(time.Now()) })
}
