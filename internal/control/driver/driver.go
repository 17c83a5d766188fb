// Package driver takes a job or a run through its steps. It asks the record what comes
// next, does that, and asks again. So the order of steps is in no workflow, and whatever
// a release has stored goes on under the next.
package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/codes"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/telemetry"
)

// Records is where a service keeps its records of type R.
type Records[R any] interface {
	Get(ctx context.Context, id string) (R, error)
	// Await returns the record once the condition holds. It also looks again as time passes.
	Await(ctx context.Context, id string, holds func(R) bool) (R, error)
	// Until returns a context that ends, with cause, once the condition holds.
	Until(ctx context.Context, id string, holds func(R) bool, cause error) (context.Context, context.CancelFunc)
}

// Work is one job or run, whose steps are of type S.
type Work[R any, S comparable] interface {
	// Next says what the record calls for. It must be pure.
	Next(record R, now time.Time) plan.Plan[S]
	// Span names a step's span. It is empty for a step that may wait for a person, which no span may cover.
	Span(step S) string
	// Do does a step, stores its result, and returns the record as that leaves it. A step
	// may be cut off anywhere and done again, so it must be idempotent.
	Do(ctx context.Context, record R, step S) (R, error)
	// Fail stores what a step's error means for the work. If it returns an error,
	// the step is tried again after a pause.
	Fail(ctx context.Context, step S, cause error) (R, error)
	// Done is called once the record calls for nothing more.
	Done(record R)
}

// Key names a piece of work. It is stored, as its workflow's input.
type Key struct {
	// Record is the id of the task or run.
	Record string `json:"record"`
	// Job is zero for a run.
	Job int64 `json:"job,omitempty"`
}

// Register returns the workflow that drives a service's work.
func Register[R any, S comparable](engine *durable.Engine, name string, records Records[R], open func(Key) Work[R, S]) *durable.Workflow[Key] {
	return durable.Register(engine, name, func(ctx context.Context, key Key) {
		e := execution[R, S]{records: records, id: key.Record, work: open(key), log: engine.Log()}
		e.run(ctx)
	})
}

// execution drives one piece of work, until that is done or the process stops.
type execution[R any, S comparable] struct {
	records Records[R]
	id      string
	work    Work[R, S]
	log     *slog.Logger

	// record is as the latest step left it. It must be read again unless isFresh.
	record  R
	isFresh bool
	isDone  bool
}

var (
	pauses       = retry.Pauses{First: 50 * time.Millisecond, Longest: 2 * time.Second}
	errNotWanted = errors.New("the record no longer calls for this step")
)

func (e *execution[R, S]) run(ctx context.Context) {
	for !e.isDone && ctx.Err() == nil {
		// Ignore the error: it comes only when the process stops, and the next start goes on from the record.
		_ = pauses.Do(ctx, func() error {
			err := e.advance(ctx)
			if err != nil && ctx.Err() == nil {
				e.log.WarnContext(ctx, "a step failed and will be tried again", "record", e.id, "error", err)
			}
			return err
		})
	}
}

// advance makes one move: it reads the record, waits, or does a step.
func (e *execution[R, S]) advance(ctx context.Context) (err error) {
	if !e.isFresh {
		e.record, err = e.records.Get(ctx, e.id)
		e.isFresh = err == nil
		if apierr.Is(err, apierr.NotFound) {
			e.isDone = true
			return nil
		}
		return err
	}

	next := e.work.Next(e.record, time.Now())
	hasMovedOn := func(record R) bool { return e.work.Next(record, time.Now()) != next }
	switch next.Kind {
	case plan.Done:
		e.work.Done(e.record)
		e.isDone = true
	case plan.Wait:
		e.record, err = e.records.Await(ctx, e.id, hasMovedOn)
	case plan.Do:
		e.record, err = e.take(ctx, next.Step, hasMovedOn)
	}
	e.isFresh = err == nil
	if errors.Is(err, errNotWanted) {
		return nil
	}
	return err
}

// take does a step, and interrupts it once the record has moved on, as it does at a stop.
func (e *execution[R, S]) take(ctx context.Context, step S, hasMovedOn func(R) bool) (record R, err error) {
	defer failpoint.Around("step", fmt.Sprint(step))()
	wanted, cancel := e.records.Until(ctx, e.id, hasMovedOn, errNotWanted)
	defer cancel()
	record, err = e.do(wanted, step)
	switch {
	case err == nil:
		return record, nil
	case ctx.Err() != nil, apierr.IsReplicas(err):
		// A shutdown or a lost database says nothing about the work, which must not fail for it.
		return record, err
	case wanted.Err() != nil:
		return record, errNotWanted
	}
	return e.work.Fail(ctx, step, err)
}

// do runs a step in its span. A panic is the step's failure, and not the end of the workflow.
func (e *execution[R, S]) do(ctx context.Context, step S) (_ R, err error) {
	if name := e.work.Span(step); name == "" {
		ctx = telemetry.Untraced(ctx)
	} else {
		spanCtx, span := telemetry.Span(ctx, name)
		ctx = spanCtx
		defer func() {
			if err != nil && ctx.Err() == nil {
				span.SetStatus(codes.Error, "the step failed")
			}
			span.End()
		}()
	}
	defer func() {
		if p := recover(); p != nil {
			e.log.ErrorContext(ctx, "a step panicked", "record", e.id, "panic", p, "stack", string(debug.Stack()))
			err = apierr.New(apierr.Internal, "Recoup has a bug in its step %v; please report it, with the server's log", step)
		}
	}()
	return e.work.Do(ctx, e.record, step)
}
