package jobs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// step is one try at one of a job's steps.
type step struct {
	*work
	host *hostclient.Host
	// task is as the step found it, or last changed it.
	task *pb.Task
	// job is as the step found it.
	job *pb.Job
}

// onHost has a step wait for a host that is restarting, and fail for one that stays away.
func onHost(do func(context.Context, *step) error) func(context.Context, *step) error {
	return func(ctx context.Context, s *step) error {
		host := s.host
		hasNothingThere := s.task.GetRootPath() == "" || !task.IsTurn(s.job) && s.job.GetHold().GetLease() != pb.LeaseState_LEASE_STATE_HELD
		if hasNothingThere {
			host = host.Impatient()
		}
		return host.Persist(ctx, func() error { return do(ctx, s) })
	}
}

func (s *step) environmentID() string {
	return cmp.Or(s.job.GetEnvironmentId(), s.task.GetEnvironmentId())
}

// change writes to the task. A step's result must be the last thing that it writes, since
// the task then calls for another step.
func (s *step) change(ctx context.Context, change func(task.JobTx)) error {
	return s.changeAt(ctx, records.Mark{}, change)
}

// changeAt is change for what a repeat of the step must not write again.
func (s *step) changeAt(ctx context.Context, mark records.Mark, change func(task.JobTx)) error {
	// What has happened on the host belongs in the history, stopped or not.
	t, err := s.store.ChangeJob(context.WithoutCancel(ctx), s.taskID, s.jobID, mark, change)
	if err == nil {
		s.task = t
	}
	return err
}

// markName names one part of the job.
func (s *step) markName(part string) string { return fmt.Sprintf("%d/%s", s.jobID, s.inRound(part)) }

// inRound keeps the rounds of a sync apart, each of which does the same steps anew.
func (s *step) inRound(name string) string {
	if round := task.SyncOf(s.job).GetRound(); round > 0 {
		return fmt.Sprintf("%s-round-%d", name, round)
	}
	return name
}

// operation names work under the job's hold, from where its record has come to. It also returns
// the function that stores the work's activity together with its cursor, so that there is no gap
// and no repeat.
func (s *step) operation(ctx context.Context, name string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error) {
	mark := s.markName(name + "/progress")
	cursor, err := s.store.Position(ctx, s.taskID, mark)
	op := &hostv1.Operation{
		Owner:         s.job.GetHold().GetName(),
		Name:          s.inRound(name),
		Cursor:        cursor,
		EnvironmentId: s.environmentID(),
		TaskId:        s.taskID,
		FirstPort:     s.task.GetFirstPort(),
	}
	record := func(ctx context.Context, p *hostv1.Progress) error {
		return s.changeAt(ctx, records.Mark{Name: mark, Position: p.GetCursor()}, func(tx task.JobTx) { tx.Report(p.GetActivities()) })
	}
	return op, record, err
}
