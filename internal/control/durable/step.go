package durable

import (
	"context"
	"errors"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"go.opentelemetry.io/otel/codes"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/server/fence"
	"github.com/recoup/recoup/internal/server/telemetry"
)

// Flow is one execution of a workflow.
type Flow struct {
	ctx         dbos.Context
	traceparent string
	engine      *Engine
	// token is drawn by the first step that is not replayed.
	token fence.Token
	// interrupted is why this execution may take no more steps: the process is
	// stopping, or another one has taken the workflow over.
	interrupted error
}

// Pause is the error of a step that must wait for a person. The step's span
// ends, the function waits untraced, and then the step runs again.
type Pause func(context.Context) error

func (Pause) Error() string { return "waiting for a person" }

// Step runs work until it succeeds, and records the result, which a resumed
// workflow gets without the work. The work may still run more than once, so it
// must be idempotent. An outcome that is final belongs in R: every error is
// taken for a passing one.
//
// Once the flow is interrupted, Step does nothing and returns the zero R. So a
// shutdown, which to DBOS looks like a failed step, can never set off
// compensation. Make the zero R mean "stop".
func Step[R any](f *Flow, name string, work func(context.Context) (R, error)) R {
	return checkpoint(f, name, func(ctx context.Context) (R, error) { return attempt(ctx, name, work) })
}

// Untraced is Step with no span, for a mere decision or a long wait.
func Untraced[R any](f *Flow, name string, work func(context.Context) (R, error)) R {
	return checkpoint(f, name, func(ctx context.Context) (R, error) { return work(telemetry.Untraced(ctx)) })
}

func checkpoint[R any](f *Flow, name string, work func(context.Context) (R, error)) R {
	var result R
	if f.interrupted != nil {
		return result
	}
	done, err := dbos.RunAsStep(f.ctx, func(ctx context.Context) (R, error) {
		defer failpoint.At("before checkpoint", name)
		ctx = telemetry.Under(ctx, f.traceparent)
		for delay := 50 * time.Millisecond; ; delay = min(2*delay, 2*time.Second) {
			var result R
			ctx, err := f.hold(ctx)
			if err == nil {
				result, err = work(ctx)
			}
			if pause, ok := errors.AsType[Pause](err); ok {
				if err = pause(telemetry.Untraced(ctx)); err == nil {
					continue
				}
			}
			if err == nil || ctx.Err() != nil {
				return result, ctx.Err()
			}
			f.engine.log.WarnContext(ctx, "a step failed and will be tried again", "step", name, "error", err)
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
	}, dbos.WithStepName(name))
	failpoint.At("after checkpoint", name)
	if f.interrupted = err; err != nil {
		return result
	}
	return done
}

// hold returns a context whose calls and changes are refused once the workflow has been taken over.
func (f *Flow) hold(ctx context.Context) (_ context.Context, err error) {
	if f.engine.DB.Server != nil && f.token.Epoch == 0 {
		f.token.Replica = dbos.GetExecutorID(f.ctx)
		if f.token.Workflow, err = dbos.GetWorkflowID(f.ctx); err != nil {
			return ctx, err
		}
		if f.token.Epoch, err = f.engine.DB.Epoch(ctx, f.token.Replica); err != nil {
			return ctx, err
		}
		f.engine.log.InfoContext(ctx, "running a workflow", "workflow", f.token.Workflow, "epoch", f.token.Epoch)
	}
	return f.token.On(ctx), nil
}

// Do is Step for work that has no result.
func Do(f *Flow, name string, work func(context.Context) error) {
	Step(f, name, func(ctx context.Context) (struct{}, error) { return struct{}{}, work(ctx) })
}

func attempt[R any](ctx context.Context, name string, work func(context.Context) (R, error)) (R, error) {
	ctx, span := telemetry.Span(ctx, name)
	defer span.End()
	result, err := work(ctx)
	if _, paused := errors.AsType[Pause](err); err != nil && !paused {
		span.SetStatus(codes.Error, "the step will be tried again")
	}
	return result, err
}
