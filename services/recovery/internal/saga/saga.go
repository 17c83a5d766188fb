// Package saga takes a run through its phases as a durable workflow. Each step
// does its work on the host, where it can be repeated, and writes the result to
// the run; what to do next is then read from the run.
package saga

import (
	"context"
	"errors"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/durable"
	"github.com/recoup/recoup/internal/hostclient"
	"github.com/recoup/recoup/internal/records"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// Saga starts and resumes runs.
type Saga struct {
	store    *store.Store
	hosts    *hostclient.Hosts
	workflow *durable.Workflow[string]
}

// New registers the workflow with an engine.
func New(engine *durable.Engine, s *store.Store, hosts *hostclient.Hosts) *Saga {
	saga := &Saga{store: s, hosts: hosts}
	saga.workflow = durable.Register(engine, "run", func(f *durable.Flow, id string) {
		(&execution{Saga: saga, flow: f, id: id}).run()
	})
	return saga
}

// Start begins a stored run, unless it has begun.
func (s *Saga) Start(r *pb.Run) error {
	if !run.IsOpen(r) {
		return nil // Its workflow may have been forgotten.
	}
	return s.workflow.Start(r.GetAttemptId(), r.GetTraceparent(), r.GetAttemptId())
}

// verdict is what a step leaves the workflow to do. It is stored, so the
// numbers must keep their meanings.
type verdict int

const (
	stop verdict = iota
	proceed
	nextAttempt
	keepFix
)

type execution struct {
	*Saga
	flow *durable.Flow
	id   string
	// attempt is the round of the fix loop, and 0 before it.
	attempt int32
	clock   clock
}

func (e *execution) run() {
	if e.step("failure_classified", classify) == proceed {
		if e.step("freeze", freeze) == proceed &&
			e.step("snapshot", snapshot) == proceed &&
			e.stepIf(run.NeedsRecheck, "recheck", recheck) == proceed {
			e.attempt = 1
			for e.tryFix() == nextAttempt {
				e.attempt++
			}
		}
		e.compensate("thaw", thaw)
	}
	e.compensate("resume", resume)
	e.clock.report()
}

func (e *execution) tryFix() verdict {
	hasReviewer := func(r *pb.Run) bool { return r.GetPolicy().GetReviewer() != nil }
	v := e.step("fix_proposal", propose)
	if v == proceed {
		v = e.step("review", guard)
	}
	if v == proceed {
		v = e.stepIf(run.NeedsRehearsal, "rehearse", rehearse)
	}
	if v == proceed {
		v = e.stepIf(hasReviewer, "second_review", secondReview)
	}
	if v == proceed {
		v = e.step("confirm", confirm)
	}
	if v != proceed {
		return v
	}
	if e.step("apply", apply) == proceed && e.step("rerun_gate", rerun) == keepFix {
		return keepFix
	}
	return e.compensate("rollback", rollBack)
}

// judge reads from a run what its last step leaves to do.
func (e *execution) judge(r *pb.Run) verdict {
	switch current := run.Current(r); {
	case run.Fixed(r):
		return keepFix
	case r.GetEnding() != nil:
		return stop
	case current.GetNumber() == e.attempt && current.GetSetback() != "":
		return nextAttempt
	}
	return proceed
}

type work func(context.Context, *step) error

var errEnding = errors.New("the run is ending")

// step does work that a cancellation interrupts, and whose failure ends the run.
func (e *execution) step(name string, do work) verdict {
	return durable.Step(e.flow, name, func(ctx context.Context) (verdict, error) {
		s, err := e.begin(ctx, name)
		if err != nil || e.judge(s.run) != proceed {
			return e.judge(s.run), err
		}
		defer e.clock.add(name, time.Now())
		live, cancel := e.store.Until(ctx, e.id, func(r *pb.Run) bool { return r.GetEnding() != nil }, errEnding)
		defer cancel()
		err = s.host.Persist(live, func() error { return do(live, s) })

		if _, paused := errors.AsType[durable.Pause](err); paused || ctx.Err() != nil || apierr.IsReplicas(err) {
			return stop, errors.Join(err, ctx.Err())
		} else if apierr.Is(err, apierr.EnvironmentMissing) {
			return stop, s.awaitEnvironment(ctx)
		} else if err != nil {
			// After a cancellation the ending is settled, and this changes nothing.
			if _, err := e.store.Change(ctx, e.id, records.Mark{}, func(c *run.Change) { c.Escalate(err) }); err != nil {
				return stop, err
			}
		}
		r, err := e.store.Get(ctx, e.id)
		return e.judge(r), err
	})
}

// stepIf is step for work that only some runs need.
func (e *execution) stepIf(needed func(*pb.Run) bool, name string, do work) verdict {
	if !durable.Untraced(e.flow, "needs_"+name, func(ctx context.Context) (bool, error) {
		r, err := e.store.Get(ctx, e.id)
		return needed(r), err
	}) {
		return proceed
	}
	return e.step(name, do)
}

// compensate does work that must be done however the run ends, for as long as it takes.
func (e *execution) compensate(name string, do work) verdict {
	return durable.Step(e.flow, name, func(ctx context.Context) (verdict, error) {
		defer e.clock.add(name, time.Now())
		s, err := e.begin(ctx, name)
		if err == nil {
			err = do(ctx, s)
		}
		return e.judge(s.run), err
	})
}
