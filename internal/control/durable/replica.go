package durable

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	beatEvery = 250 * time.Millisecond
	beatLimit = 3 * time.Second
	// deadAfter lets a replica lose one beat to a silent connection, and make the next on a new one. It
	// leaves a second of the five that are promised, for a survivor to notice and to begin the work.
	deadAfter = 4 * time.Second
	// takeoverQueue is polled as often as a replica beats. DBOS's own is polled only each second.
	takeoverQueue = "takeover"
	// strandedAfter is longer than DBOS's longest pause between tries, after which it may yet begin a workflow.
	strandedAfter = 35 * time.Second
)

// replica is an engine's part among the others on a PostgreSQL server.
type replica struct {
	*Engine
	ready  func(bool)
	streak atomic.Pointer[streak]
}

// launchReplica begins the chores of a replica.
func (e *Engine) launchReplica(ctx context.Context, ready func(bool)) error {
	r := &replica{Engine: e, ready: ready}
	r.streak.Store(new(streak))
	e.Every(beatEvery, "heartbeat", r.beat)
	if err := e.registerTakeoverQueue(ctx); err != nil {
		return err
	}
	e.Every(beatEvery, "removing dead replicas", r.removeDead)
	e.Every(time.Second, "takeover", r.takeOver)
	return nil
}

func (e *Engine) registerTakeoverQueue(ctx context.Context) error {
	client, cancel := e.client(ctx)
	defer cancel()
	_, err := dbos.RegisterQueue(client, takeoverQueue, dbos.WithQueueBasePollingInterval(beatEvery))
	return err
}

func (r *replica) beat(ctx context.Context) error {
	in := r.current.Load()
	limited, cancel := context.WithTimeout(ctx, beatLimit)
	defer cancel()
	at, err := r.DB.Server.Beat(limited, in.replica)
	r.ready(err == nil)
	if err == nil {
		r.streak.Store(new(r.streak.Load().with(at)))
		return nil
	}
	r.streak.Store(new(streak))
	if !apierr.Is(err, apierr.Fenced) {
		return err
	}
	r.log.Warn("this replica was taken for dead; it drops its work and joins anew", "replica", in.replica)
	_ = dbos.Shutdown(in.dbos, shutdownGrace) // What will not stop in time is fenced off.
	r.needsResume.Store(true)
	return r.beginIncarnation(ctx)
}

// removeDead removes the replicas that have been silent for deadAfter, and takes their work at once.
func (r *replica) removeDead(ctx context.Context) error {
	since, canJudge := r.streak.Load().deadIfSilentSince()
	if !canJudge {
		return nil
	}
	dead, err := r.DB.Server.RemoveSilent(ctx, since)
	if err != nil || dead == 0 {
		return err
	}
	r.needsResume.Store(true)
	return r.takeOver(ctx)
}

func (r *replica) takeOver(ctx context.Context) error {
	if r.streak.Load().last.IsZero() {
		return nil
	}
	if orphans, err := r.orphans(ctx); len(orphans) == 0 || err != nil {
		return err
	}
	// They are listed again under the lock: to resume one twice would take it from a replica that is alive.
	return r.DB.Server.Briefly(ctx, func() error { return r.resumeOrphans(ctx) })
}

// orphans returns the pending workflows whose replicas are gone, and those of this one that it does not run.
func (r *replica) orphans(ctx context.Context) (names []string, _ error) {
	in := r.current.Load()
	client, cancel := r.client(ctx)
	defer cancel()
	pending, err := dbos.ListWorkflows(client, dbos.WithFilterAppVersion(version), dbos.WithFilterStatus(dbos.WorkflowStatusPending),
		dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
	if err != nil {
		return nil, err
	}
	var own []string
	for _, w := range pending {
		if w.ExecutorID == in.replica {
			own = append(own, w.ID)
		}
	}
	// Only the time for which the database has answered counts.
	var before time.Time
	if r.streak.Load().length() >= r.strandedAfter {
		before = time.Now().Add(-r.strandedAfter)
	}
	names = in.active.stranded(own, before)
	if len(own) == len(pending) {
		return names, nil
	}
	// This comes second, or a replica that joined in between would seem gone.
	alive, err := r.DB.Server.Alive(ctx)
	for _, w := range pending {
		if w.ExecutorID != in.replica && !alive[w.ExecutorID] {
			names = append(names, w.ID)
		}
	}
	return names, err
}

func (r *replica) resumeOrphans(ctx context.Context) error {
	orphans, err := r.orphans(ctx)
	if err != nil || len(orphans) == 0 {
		return err
	}
	client, cancel := r.client(ctx)
	defer cancel()
	r.log.Info("taking over work that no replica runs", "workflows", len(orphans))
	r.current.Load().active.forget(orphans)
	_, err = dbos.ResumeWorkflows[struct{}](client, orphans, dbos.WithResumeQueue(takeoverQueue))
	return err
}
