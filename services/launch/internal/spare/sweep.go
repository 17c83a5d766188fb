package spare

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

const measureEvery = 15 * time.Second

// Sweep removes the spares that are past a limit or no longer wanted. One that will not go is tried again by the next call.
func (p *Pool) Sweep(ctx context.Context) (err error) {
	p.removing.Lock()
	defer p.removing.Unlock()
	if time.Since(p.measured) > measureEvery {
		p.measured = time.Now()
		p.measureAll(ctx)
	}
	p.mu.Lock()
	p.plan.trim(time.Now())
	unwanted := slices.Clone(p.plan.unwanted)
	p.mu.Unlock()
	for _, s := range unwanted {
		err = errors.Join(err, p.remove(ctx, s))
	}
	return err
}

func (p *Pool) measureAll(ctx context.Context) {
	tasks := map[*spare]*pb.Task{}
	p.mu.Lock()
	for _, s := range p.plan.spares {
		if s.state == ready {
			tasks[s] = s.task
		}
	}
	p.mu.Unlock()
	for s, t := range tasks {
		memory := p.measure(ctx, t)
		p.mu.Lock()
		s.memory = memory
		p.plan.trimMemory()
		p.mu.Unlock()
	}
}

func (p *Pool) remove(ctx context.Context, s *spare) error {
	s.stopMaking()
	// If a task has taken it, all that is on the host is that task's.
	_, err := p.store.Get(ctx, s.task.GetId())
	if apierr.Is(err, apierr.NotFound) {
		err = p.clearHost(ctx, s.task)
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.forget(s.task.GetId()); err != nil {
		return err
	}
	p.plan.unwanted = slices.DeleteFunc(p.plan.unwanted, func(other *spare) bool { return other == s })
	return nil
}

func (p *Pool) clearHost(ctx context.Context, t *pb.Task) error {
	if err := p.host.EndOperations(ctx, owner(t)); err != nil {
		return err
	}
	if _, err := p.host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: t.GetId(), Forget: true}); err != nil {
		return err
	}
	// Unlike a removal, this cannot reach a worktree that a task has worked in.
	_, err := p.host.Materializer.SettleStage(ctx, &materializerv1.SettleStageRequest{Owner: task.Owner(t), Stage: sources.SpareStage})
	return err
}
