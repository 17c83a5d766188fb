package durable

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	beatEvery = time.Second
	beatLimit = 3 * time.Second
	// deadAfter leaves room, within 15 seconds, for a survivor to notice and for DBOS's queue to be polled.
	deadAfter = 8 * time.Second
	// settling is how many beats in a row a replica must have made before it calls
	// another dead. After an outage all have been silent, and none is.
	settling = 4
	// strandedAfter is longer than DBOS's longest pause between tries, after which it may yet begin a workflow.
	strandedAfter = 35 * time.Second
)

// replica is an engine's part among the others on a PostgreSQL server.
type replica struct {
	*Engine
	ready func(bool)
	// streak counts the beats since the last that failed.
	streak atomic.Int64
}

func (r *replica) beat(ctx context.Context) error {
	in := r.current.Load()
	limited, cancel := context.WithTimeout(ctx, beatLimit)
	defer cancel()
	err := r.DB.Server.Beat(limited, in.replica)
	r.ready(err == nil)
	if err == nil {
		r.streak.Add(1)
		return nil
	}
	r.streak.Store(0)
	if !apierr.Is(err, apierr.Fenced) {
		return err
	}
	r.log.Warn("this replica was taken for dead; it drops its work and joins anew", "replica", in.replica)
	_ = dbos.Shutdown(in.dbos, shutdownGrace) // What will not stop in time is fenced off.
	r.needsResume.Store(true)
	return r.beginIncarnation(ctx)
}

func (r *replica) takeOver(ctx context.Context) error {
	streak := r.streak.Load()
	if streak == 0 {
		return nil
	}
	if streak >= settling {
		if dead, err := r.DB.Server.RemoveSilent(ctx, deadAfter); err != nil {
			return err
		} else if dead > 0 {
			r.needsResume.Store(true)
		}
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
	if time.Duration(r.streak.Load())*beatEvery >= r.strandedAfter {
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
	_, err = dbos.ResumeWorkflows[struct{}](client, orphans)
	return err
}
