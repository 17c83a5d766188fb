package view

import (
	"cmp"
	"context"
	"slices"
	"strings"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// RunsOf returns a task's open runs, and then the latest of those that have ended.
func RunsOf(ctx context.Context, recovery recoveryv1.RecoveryServiceClient, taskID string) ([]*recoveryv1.RunSummary, error) {
	open, err := recovery.ListActiveRuns(ctx, &recoveryv1.ListActiveRunsRequest{TaskId: taskID})
	if err != nil {
		return nil, err
	}
	ended, err := recovery.ListFinishedRuns(ctx, &recoveryv1.ListFinishedRunsRequest{TaskId: taskID})
	// One may have ended in between.
	runs := slices.DeleteFunc(open.GetRuns(), func(r *recoveryv1.RunSummary) bool {
		return slices.ContainsFunc(ended.GetRuns(), func(e *recoveryv1.RunSummary) bool { return e.GetAttemptId() == r.GetAttemptId() })
	})
	return append(runs, ended.GetRuns()...), err
}

// RedGate returns the gate's result that a run set out from, or nil.
func RedGate(r *recoveryv1.Run) *commonv1.CommandResult {
	return cmp.Or(r.GetFailure().GetGateResult(), r.GetRecheck())
}

// Finding returns a review's objection as a sentence.
func Finding(f *recoveryv1.Finding) string {
	return Reveal(strings.TrimSpace(string(f.GetPath()) + " " + f.GetMessage()))
}

// IsOpen reports whether a run has yet to end.
func IsOpen(r *recoveryv1.Run) bool { return r.GetState() < recoveryv1.RunState_RUN_STATE_RECOVERED }

// Latest returns a run's latest attempt, or nil.
func Latest(r *recoveryv1.Run) *recoveryv1.Attempt {
	if attempts := r.GetAttempts(); len(attempts) > 0 {
		return attempts[len(attempts)-1]
	}
	return nil
}
