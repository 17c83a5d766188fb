package drill

import (
	"context"

	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// history is what a task's events record.
type history struct {
	heals    []commonv1.HealKind
	waits    []*commonv1.Wait
	failures int
	// runID names its latest run.
	runID string
}

func (s *stage) history(ctx context.Context, task *launchv1.Task) (h history, _ error) {
	for resp, err := range rpc.Messages(s.Launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: task.GetId()})) {
		if err != nil {
			return history{}, err
		}
		for _, event := range resp.GetEvents() {
			switch {
			case event.GetActivity().GetHeal() != nil:
				h.heals = append(h.heals, event.GetActivity().GetHeal().GetKind())
			case event.GetAction().GetWait() != nil:
				h.waits = append(h.waits, event.GetAction().GetWait())
			case event.GetRecovery() != nil:
				h.runID = event.GetRecovery().GetRunId()
			case event.GetFailure() != nil:
				h.failures++
			}
		}
	}
	return h, nil
}
