// Package saga takes a run through its phases as a durable workflow. Each step
// does its work on the host, where it can be repeated, and writes the result to
// the run; what to do next is then read from the run.
package saga

import (
	"context"
	"errors"
	"time"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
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

// result is what a step stores. It carries the run's needs, so that a step that is
// not needed costs nothing.
type result struct {
	Verdict        verdict `json:"verdict"`
	NeedsRecheck   bool    `json:"needs_recheck,omitempty"`
	NeedsRehearsal bool    `json:"needs_rehearsal,omitempty"`
	IsConfirmed    bool    `json:"is_confirmed,omitempty"`
	HasReviewer    bool    `json:"has_reviewer,omitempty"`
}

type execution struct {
	*Saga
	flow *durable.Flow
	id   string
	// attempt is the round of the fix loop, and 0 before it.
	attempt int32
	latest  result
	// left is the run as the last step left it, or nil if it must be read. A step
	// meets a cancellation that came since as it would one that came a moment later.
	left  *pb.Run
	clock clock
}

func (e *execution) run() {
	if e.step("failure_classified", classify) == proceed {
		if e.step("freeze", freeze) == proceed &&
			e.step("snapshot", snapshot) == proceed &&
			(!e.latest.NeedsRecheck || e.step("recheck", recheck) == proceed) {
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
	v := e.step("fix_proposal", propose)
	if v == proceed {
		v = e.step("review", guard)
	}
	if v == proceed && e.latest.NeedsRehearsal {
		v = e.step("rehearse", rehearse)
	}
	if v == proceed && e.latest.HasReviewer {
		v = e.step("second_review", secondReview)
	}
	if v == proceed && !e.latest.IsConfirmed {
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

// checkpoint makes a durable step of work that leaves the run in its step.
func (e *execution) checkpoint(name string, do work) verdict {
	e.latest = durable.Step(e.flow, name, func(ctx context.Context) (result, error) {
		defer e.clock.add(name, time.Now())
		s, err := e.begin(ctx, name)
		if err == nil {
			err = do(ctx, s)
		}
		if e.left = nil; err == nil {
			e.left = s.run
		}
		return result{e.judge(s.run), run.NeedsRecheck(s.run), run.NeedsRehearsal(s.run), s.run.GetState() == run.Applying, s.run.GetPolicy().GetReviewer() != nil}, err
	})
	return e.latest.Verdict
}

// step does work that a cancellation interrupts, and whose failure ends the run.
func (e *execution) step(name string, do work) verdict {
	return e.checkpoint(name, func(ctx context.Context, s *step) error {
		if e.judge(s.run) != proceed {
			return nil
		}
		live, cancel := e.store.Until(ctx, e.id, func(r *pb.Run) bool { return r.GetEnding() != nil }, errEnding)
		defer cancel()
		failure := s.host.Persist(live, func() error { return do(live, s) })
		switch _, paused := errors.AsType[durable.Pause](failure); {
		case failure == nil, paused, ctx.Err() != nil, apierr.IsReplicas(failure):
			return failure
		case apierr.Is(failure, apierr.EnvironmentMissing):
			return s.awaitEnvironment(ctx)
		}
		// After a cancellation the ending is settled, and this changes nothing.
		return s.changePart(ctx, "failure", func(c *run.Change) { c.Escalate(failure) })
	})
}

// compensate does work that must be done however the run ends, for as long as it takes.
func (e *execution) compensate(name string, do work) verdict { return e.checkpoint(name, do) }
