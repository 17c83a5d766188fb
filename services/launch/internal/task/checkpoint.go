package task

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// The results of the steps that take a checkpoint, or go back to one.

// maxRewinds bounds what the agent is told at once. The history has them all.
const maxRewinds = 10

func keepLatest[T any](all []T, n int) []T { return all[max(0, len(all)-n):] }

// HasWorktree reports whether a task has anything that a checkpoint would hold.
func HasWorktree(t *pb.Task) bool { return slices.ContainsFunc(t.GetSources(), isWorktree) }

// CheckpointCause says why a job takes a checkpoint.
func CheckpointCause(job *pb.Job) commonv1.CheckpointCause {
	if SyncOf(job) != nil {
		return commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_SYNC
	}
	switch job.GetKind().(type) {
	case *pb.Job_Remove:
		return commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_REMOVAL
	case *pb.Job_Detach:
		return commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_DETACH
	}
	return commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_COMMIT
}

// CheckpointTaken records that the job may go on to change the worktrees.
func (tx JobTx) CheckpointTaken() { tx.Job.LastStep = StepCheckpoint }

// CheckpointFailed lets the job go on all the same. A removal that would lose work has been refused by now, unless it is forced.
func (tx JobTx) CheckpointFailed(cause error) {
	tx.Job.LastStep = StepCheckpoint
	tx.Tell("Warning: no checkpoint could be taken first: " + apierr.Safe(cause, nil).Message)
}

// RestorableUntil records how long the host keeps the checkpoints of a task that is being removed. It may be nil.
func (tx JobTx) RestorableUntil(until *timestamppb.Timestamp) {
	if !OwesPurge(tx.Task) {
		tx.Task.RestorableUntil = until
	}
}

// ToRefill returns the ids of the sources whose worktrees were deleted, and have as yet only what their branches have.
func ToRefill(t *pb.Task) (sourceIDs []string) {
	for _, source := range t.GetSources() {
		if source.GetCheckout().GetTimesRemade() > t.GetTimesRefilled()[source.GetId()] {
			sourceIDs = append(sourceIDs, source.GetId())
		}
	}
	return sourceIDs
}

// Refilled records what the remade worktrees have got back.
func (tx JobTx) Refilled(result *executorv1.Rewound) {
	tx.markRefilled()
	checkpoint := result.GetCheckpoint()
	if checkpoint == nil {
		tx.Tell("There is no checkpoint to put back, so what was not committed there is gone.")
		return
	}
	tx.Tell(fmt.Sprintf("Put back what it held at checkpoint %s. Ignored files, and any change since, are gone.", checkpoint.GetId()))
}

func (tx JobTx) refillFailed(cause error) {
	tx.markRefilled()
	tx.Tell(fmt.Sprintf("Warning: it has only what its branch has, since its last checkpoint could not be put back: %s. See `recoup task checkpoints %s`.",
		apierr.Safe(cause, nil).Message, ids.Short(tx.Task.GetId())))
}

func (tx JobTx) markRefilled() {
	tx.Task.TimesRefilled = map[string]int32{}
	for _, source := range tx.Task.GetSources() {
		if times := source.GetCheckout().GetTimesRemade(); times > 0 {
			tx.Task.TimesRefilled[source.GetId()] = times
		}
	}
}

// Rewound records a rewind. What the gate said was about other work, unless nothing has changed.
func (tx JobTx) Rewound(result *executorv1.Rewound) {
	t := tx.Task
	tx.Job.LastStep = StepRewind
	tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_Rewound{Rewound: &pb.TaskRewound{JobId: tx.Job.GetId(), Result: result}}})
	for _, source := range t.GetSources() {
		if sources.IsLink(source) {
			tx.Tell(fmt.Sprintf("Left %s alone: it is your own, and only linked to the task.", sources.Place(source)))
		}
	}
	isPushed := func(s *materializerv1.Source) bool { return s.GetPushed().GetCommit() != "" }
	hasHeadMoved := slices.ContainsFunc(result.GetChanges(), (*commonv1.WorktreeChanges).GetHeadMoved)
	if hasHeadMoved && slices.ContainsFunc(t.GetSources(), isPushed) {
		tx.Tell("Warning: what the task has pushed stays on the remote. To undo that too, take this rewind back, and ask the agent to revert it.")
	}
	if hasHeadMoved && attention.HasEverLanded(t) {
		tx.Tell("This task has landed work before. A rewind changes only the task, and takes no landing back.")
	}
	if len(result.GetChanges()) > 0 {
		t.Rewinds = keepLatest(append(t.Rewinds, result), maxRewinds)
		t.GateResult, t.Discard, t.Position, t.Landed = nil, nil, nil, false
		tx.outdateFailure()
	}
}

// outdateFailure keeps a failure that was about the files from describing those that a rewind has replaced.
func (tx Tx) outdateFailure() {
	failure := tx.Task.GetActiveError()
	if category := failure.GetCategory(); category == apierr.GitUnfinished || category == apierr.GateFailed {
		failure.Message, failure.Details = "that was before the task was rewound; a retry looks at its files again", nil
	}
}

// doubtRewind amends the loss of a host, which finishes a rewind that it has begun when it is back.
func (tx JobTx) doubtRewind(step pb.JobStep) {
	if step == StepRewind {
		tx.Job.Ending.Message += fmt.Sprintf("; the rewind was made whole or not at all, and `recoup task diff %s` shows which once the host is back", ids.Short(tx.Task.GetId()))
	}
}

// rewindNotice tells the agent that the files are no longer as it remembers them.
func rewindNotice(rewinds []*executorv1.Rewound) string {
	lines := []string{"Note from Recoup: since your last turn, the user has rewound the files. Read a file again before you rely on it."}
	for _, rewind := range rewinds {
		if turn := rewind.GetUndoneTurn(); turn > 0 {
			lines = append(lines, fmt.Sprintf("All that you did from your turn %d on was undone. The rewind:", turn))
		} else {
			to := rewind.GetCheckpoint()
			lines = append(lines, fmt.Sprintf("They went back to checkpoint %s (your turn %d, %s). The rewind:", to.GetId(), to.GetTurn(), enum.Name(to.GetCause())))
		}
		for _, worktree := range rewind.GetChanges() {
			lines = append(lines, changeLines(worktree)...)
		}
	}
	return strings.Join(lines, "\n")
}

func changeLines(worktree *commonv1.WorktreeChanges) (lines []string) {
	for _, file := range worktree.GetFiles() {
		// The quotes keep a file's name from passing for more of the prompt.
		lines = append(lines, fmt.Sprintf("- %s %q in %s", enum.Name(file.GetKind()), file.GetPath(), worktree.GetName()))
	}
	if more := int(worktree.GetChangedFiles()) - len(worktree.GetFiles()); more > 0 {
		lines = append(lines, fmt.Sprintf("- changed %d more files in %s", more, worktree.GetName()))
	}
	if worktree.GetHeadMoved() {
		lines = append(lines, "- moved git's HEAD in "+worktree.GetName())
	}
	if worktree.GetIndexChanged() {
		lines = append(lines, "- changed what is staged in "+worktree.GetName())
	}
	return lines
}
