package task

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// A sync's conflicts are put into a copy of the workspace, and a run heals that copy as it
// would any directory. The worktrees themselves change only once it has succeeded.

func hasConflicts(plan *materializerv1.SyncPlan) bool { return len(plan.GetConflicts()) > 0 }

// IsResolving reports whether a job's run is for conflicts, and not for a red gate.
func IsResolving(job *pb.Job) bool { return SyncOf(job).GetCopy() != nil }

// TreeToCopy returns the directory that holds all that the task's gate may need.
func TreeToCopy(t *pb.Task) (dir string, isRoot bool) {
	if len(t.GetSources()) > 1 {
		return t.GetRootPath(), true
	}
	return t.GetSources()[0].GetCheckout().GetPath(), false
}

// folderInCopy returns where a source is within a copy of TreeToCopy.
func folderInCopy(t *pb.Task, source *materializerv1.Source) string {
	if _, isRoot := TreeToCopy(t); isRoot {
		return sources.Name(source)
	}
	return ""
}

// UsesScratch records that the job is about to make a copy, which its release must remove.
func (tx JobTx) UsesScratch() { tx.Job.Hold.RemoveScratch = true }

// ConflictCopied records the copy that holds the conflicts.
func (tx JobTx) ConflictCopied(copied *executorv1.Scratch) {
	SyncOf(tx.Job).Copy = copied
	if tx.Job.GetStopping() {
		tx.Job.Ending = &pb.JobEnding{Outcome: cancelled}
	}
	tx.Job.LastStep = StepCopyConflict
}

// conflictsOf returns a job's conflicts, with paths from the top of its copy.
func conflictsOf(t *pb.Task, job *pb.Job) (all []*commonv1.Conflict) {
	for _, plan := range SyncOf(job).GetPlans() {
		for _, conflict := range plan.GetConflicts() {
			conflict = proto.CloneOf(conflict)
			conflict.Path = []byte(path.Join(folderInCopy(t, Row(t, plan.GetSourceId())), string(conflict.GetPath())))
			all = append(all, conflict)
		}
	}
	return all
}

// describeConflicts returns words such as "the work conflicts with main in a.go", and a list of all the files.
func describeConflicts(t *pb.Task, job *pb.Job) (summary string, files []byte) {
	var paths [][]byte
	for _, conflict := range conflictsOf(t, job) {
		paths = append(paths, conflict.GetPath())
	}
	where := fmt.Sprintf("%d files", len(paths))
	if len(paths) == 1 {
		where = clip.Head(strings.ToValidUTF8(string(paths[0]), "\uFFFD"), 120)
	}
	plans := SyncOf(job).GetPlans()
	base := plans[slices.IndexFunc(plans, hasConflicts)].GetBase().GetBranch()
	return fmt.Sprintf("the work conflicts with %s in %s", base, where), bytes.Join(paths, []byte("\n"))
}

// ConflictRun returns what a run is to resolve, and where.
func ConflictRun(t *pb.Task, job *pb.Job, prompts string) (*recoveryv1.Failure, *recoveryv1.Target) {
	root := SyncOf(job).GetCopy().GetRoot()
	failure := &recoveryv1.Failure{FailedStep: "sync", FailureClass: recoveryv1.FailureClass_FAILURE_CLASS_MERGE_CONFLICT, Conflicts: conflictsOf(t, job)}
	failure.Summary, _ = describeConflicts(t, job)
	target := &recoveryv1.Target{
		Host:          t.GetSpec().GetHost(),
		Root:          root,
		Directory:     root,
		Gate:          t.GetSpec().GetGate(),
		EnvironmentId: t.GetEnvironmentId(),
		Prompt:        prompts,
	}
	for _, plan := range SyncOf(job).GetPlans() {
		source := Row(t, plan.GetSourceId())
		dir := path.Join(root, folderInCopy(t, source))
		target.Paths = append(target.Paths, dir)
		failure.BaseLog += plan.GetBaseLog()
		if sources.WorkDir(source) == t.GetGatePath() {
			target.Directory, target.BaseCommit = path.Join(dir, source.GetDirectory()), plan.GetBase().GetCommit()
		}
	}
	return failure, target
}

// resolved records what a run has changed in the copy, for the next plans to take in.
func (tx JobTx) resolved(run *recoveryv1.Run) {
	t, sync := tx.Task, SyncOf(tx.Job)
	changes := run.GetAttempts()[len(run.GetAttempts())-1].GetProposal().GetChanges()
	taken := 0
	for _, plan := range slices.DeleteFunc(slices.Clone(sync.GetPlans()), func(p *materializerv1.SyncPlan) bool { return !hasConflicts(p) }) {
		folder := folderInCopy(t, Row(t, plan.GetSourceId()))
		resolution := &materializerv1.Resolution{
			SourceId:       plan.GetSourceId(),
			ConflictCommit: plan.GetConflictCommit(),
			Directory:      path.Join(sync.GetCopy().GetRoot(), folder),
		}
		for _, change := range changes {
			if within, ok := bytes.CutPrefix(change.GetPath(), []byte(strings.TrimPrefix(folder+"/", "/"))); ok {
				resolution.Paths = append(resolution.Paths, within)
			}
		}
		taken += len(resolution.GetPaths())
		sync.Resolutions = append(sync.Resolutions, resolution)
	}
	if taken < len(changes) {
		tx.Note("What the resolution changed in a repository that had no conflict is left out.")
	}
	sync.Copy = nil
	tx.nextRound()
	tx.reach(StepFollowRecovery)
}

// unresolved is the failure of a sync whose conflicts stay.
func unresolved(t *pb.Task, job *pb.Job, why string) error {
	summary, files := describeConflicts(t, job)
	return apierr.Fault(apierr.MergeConflict, files, "%s, and its files are as they were; merge it by hand, or ask the agent to. It was not resolved: %s", summary, why)
}
