package jobs

import (
	"context"
	"math"
	"time"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// forgeTimeout is in place of the usual deadline of a call. One look may take many requests, and a fetch.
const forgeTimeout = 10 * time.Minute

// poll looks at each of the task's pull requests.
func poll(ctx context.Context, s *step) error {
	limited, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	var reports []*materializerv1.PullRequestReport
	for _, req := range task.PollRequests(s.task) {
		req.EnvironmentId = s.environmentID()
		resp, err := s.host.Forge.ReadPullRequest(limited, req)
		if err != nil {
			return err
		}
		reports = append(reports, resp.GetReport())
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Polled(reports, time.Now()) })
}

func rerunChecks(ctx context.Context, s *step) error {
	limited, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	pr := task.ToRerun(s.task)
	req := &materializerv1.RerunChecksRequest{Source: task.Row(s.task, pr.GetSourceId()), EnvironmentId: s.environmentID(), CheckIds: task.OwedReruns(pr)}
	resp, err := s.host.Forge.RerunChecks(limited, req)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.RerunAsked(pr.GetSourceId(), resp.GetRefusal(), time.Now()) })
}

func reply(ctx context.Context, s *step) error {
	pr := task.ToReplyTo(s.task)
	limited, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	req := task.ReplyRequest(s.task, pr)
	req.EnvironmentId = s.environmentID()
	resp, err := s.host.Forge.ReplyToReview(limited, req)
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Replied(pr.GetSourceId(), resp.GetRefusal()) })
}

// story reads the task's whole history.
func (s *step) story(ctx context.Context) (*materializerv1.Story, error) {
	var story task.Story
	for after := int64(0); ; {
		events, err := s.store.Events(ctx, s.taskID, after, math.MaxInt32)
		if len(events) == 0 || err != nil {
			return story.Of(s.task, s.job), err
		}
		for _, event := range events {
			story.Add(event)
		}
		after += int64(len(events))
	}
}

// redChecks returns what the current turn is to fix.
func (r *Runner) redChecks(ctx context.Context, t *pb.Task) (*pb.RedChecks, error) {
	opening, err := r.store.Opening(ctx, t.GetId(), t.GetCurrentTurn())
	return opening.GetRedChecks(), err
}
