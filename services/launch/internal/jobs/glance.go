package jobs

import (
	"context"
	"time"

	"github.com/recoup/recoup/internal/control/records"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Glance looks whether a task's pull requests have ended while its turn waits. The job that
// follows them is not in the queue then, and a wait for a person can last for days.
func (r *Runner) Glance(ctx context.Context, t *pb.Task) error {
	if !task.IsDueForGlance(t, time.Now()) {
		return nil
	}
	var claimed bool
	t, err := r.store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { claimed = tx.ClaimGlance(time.Now()) })
	if err != nil || !claimed {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var reports []*materializerv1.PullRequestReport
	for _, req := range task.GlanceRequests(t) {
		resp, err := r.hosts.Of(t.GetSpec().GetHost()).Forge.ReadPullRequest(limited, req)
		if err != nil {
			return nil //nolint:nilerr // The next glance asks again, and the next poll reports what is wrong.
		}
		reports = append(reports, resp.GetReport())
	}
	_, err = r.Stop(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.Glanced(reports) })
	return err
}
