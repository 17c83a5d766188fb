package monitor

import (
	"context"
	"slices"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const maxCheckpoints = 50

// checkpoints are a task's latest, newest first.
type checkpoints struct {
	Latest []*commonv1.Checkpoint
	IsCut  bool
}

func (api API) readCheckpoints(ctx context.Context, taskID string) checkpoints {
	// Ignore the error: the changes come from the same host, and say why they cannot be read.
	resp, _ := view.CheckpointsOf(ctx, api.Checkpoints, taskID)
	all := resp.GetCheckpoints()
	slices.Reverse(all)
	return checkpoints{Latest: all[:min(len(all), maxCheckpoints)], IsCut: len(all) > maxCheckpoints}
}
