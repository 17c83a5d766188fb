package jobs

import (
	"cmp"
	"context"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// awaitTasks waits for news of the tasks that this one starts after. Once all are done, it fetches their work.
func awaitTasks(ctx context.Context, s *step) error {
	var awaited []*pb.AwaitedTask
	var readErr error
	// The store asks again each second, and so this hears of other rows too.
	_, err := s.store.Await(ctx, s.taskID, func(t *pb.Task) bool {
		awaited, readErr = s.readAwaited(ctx, t)
		return readErr != nil || task.AllDone(awaited) || task.IsNews(t, awaited)
	})
	switch err = cmp.Or(err, readErr); {
	case err != nil:
		return err
	case !task.AllDone(awaited):
		return s.change(ctx, func(tx task.JobTx) { tx.StillAwaits(awaited) })
	}
	inherited := map[string][]string{}
	for _, a := range awaited {
		if err := s.inherit(ctx, a, inherited); err != nil {
			return err
		}
	}
	return s.change(ctx, func(tx task.JobTx) { tx.AfterMet(inherited) })
}

func (s *step) readAwaited(ctx context.Context, t *pb.Task) (awaited []*pb.AwaitedTask, _ error) {
	for _, id := range t.GetSpec().GetAfter() {
		other, err := s.store.Get(ctx, id)
		if err != nil && !apierr.Is(err, apierr.NotFound) {
			return nil, err
		}
		a, err := task.AwaitedOf(t, id, other)
		if err != nil {
			return nil, err
		}
		awaited = append(awaited, a)
	}
	return awaited, nil
}

// inherit adds, for each source that has the same repository, the commit with another task's work.
func (s *step) inherit(ctx context.Context, a *pb.AwaitedTask, inherited map[string][]string) error {
	for _, landing := range a.GetLandings() {
		landed := &materializerv1.Source{Repository: landing.GetRepository(), Checkout: new(materializerv1.Checkout)}
		for _, heir := range task.Heirs(s.task, landed) {
			inherited[heir.GetId()] = append(inherited[heir.GetId()], landing.GetCommit())
		}
	}
	if len(a.GetLandings()) > 0 {
		return nil
	}
	other, err := s.store.Get(ctx, a.GetTaskId())
	if err != nil {
		return err
	}
	host := s.hosts.Of(other.GetSpec().GetHost())
	for _, source := range other.GetSources() {
		for _, heir := range task.Heirs(s.task, source) {
			err := host.Persist(ctx, func() error {
				commit, err := transfer.Inherit(ctx, host, source, s.host, heir, other.GetTitle(), other.GetEnvironmentId())
				if err == nil {
					inherited[heir.GetId()] = append(inherited[heir.GetId()], commit)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
