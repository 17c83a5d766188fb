package spare

import (
	"cmp"
	"context"
	"time"

	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Claim is a new task's business with the pool, from before it is stored until just after.
type Claim struct {
	// Obstacle says why the task can have no spare, or is empty if it can.
	Obstacle string

	pool *Pool
	// like is what the next spare would be like. It is nil if there is no business.
	like *pb.Task
	// taken may be nil.
	taken *spare
}

// Claim gives a new task the id of a spare, if one is ready for it. The caller must call Close.
func (p *Pool) Claim(ctx context.Context, t *pb.Task, isAutomatic bool) Claim {
	if p.host == nil {
		return Claim{Obstacle: "only your own daemon keeps them, and this server is shared or has --db"}
	}
	p.mu.Lock()
	isWanted := t.GetSpec().GetSpares() > 0 || len(p.plan.orders) > 0
	p.mu.Unlock()
	c := Claim{Obstacle: task.SpareObstacle(t), pool: p}
	if c.Obstacle != "" || !isWanted {
		return c
	}
	c.like = task.SpareLike(t)
	source := c.like.GetSources()[0]
	source.Repository = p.repositoryOf(ctx, source.GetRepository())

	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.claims++
	if task.MayTakeSpare(t, isAutomatic) {
		c.taken = p.plan.take(kindOf(c.like), time.Now())
	}
	if c.taken != nil {
		t.Id, t.FirstPort = c.taken.task.GetId(), c.taken.task.GetFirstPort()
		t.FromSpare, t.ReachedHost = true, true
	}
	return c
}

// repositoryOf gives a checkout one name, from whichever folder or link it is reached.
func (p *Pool) repositoryOf(ctx context.Context, place string) string {
	if sources.IsURL(place) {
		return place
	}
	// Ignore the error: the task's launch meets it too, and reports it.
	found, _ := p.host.Materializer.FindRepository(ctx, &materializerv1.FindRepositoryRequest{Path: place})
	return cmp.Or(found.GetPath(), place)
}

// OrderNext has spares like the stored task kept from now on: as many as it asks for, or else as many as before.
func (c Claim) OrderNext(t *pb.Task) {
	if c.like == nil {
		return
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.like.EnvironmentId = t.GetEnvironmentId()
	now := time.Now()
	o := &order{like: c.like, count: int(t.GetSpec().GetSpares()), notBefore: now.Add(pauseAfterStart), until: now.Add(orderLife)}
	if t.Spec.Spares == nil {
		earlier := c.pool.plan.orderFor(kindOf(c.like))
		if earlier == nil {
			return
		}
		o.count = earlier.count
	}
	c.pool.plan.place(o)
}

// Close has a spare that was taken removed, unless its task has been stored.
func (c Claim) Close() {
	if c.like == nil {
		return
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.plan.claims--
	if c.taken != nil {
		c.pool.plan.unwanted = append(c.pool.plan.unwanted, c.taken) // Sweep leaves alone one that has a task.
	}
}
