package durable

import (
	"context"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/fence"
	"github.com/recoup/recoup/internal/server/telemetry"
)

// Workflow is a function that is run until it returns: again after a crash or a shutdown,
// and on another replica if its own dies. It begins from the top each time, since DBOS
// records none of its steps. So it must keep its progress in the service's own tables.
type Workflow[I any] struct {
	engine *Engine
	name   instance
	body   func(context.Context, I)
	// function is run, taken once: a generic method has another name in each place that takes it.
	function dbos.Workflow[envelope[I], struct{}]
}

type envelope[I any] struct {
	Traceparent string `json:"traceparent"`
	Input       I      `json:"input"`
}

// instance tells workflows apart. DBOS goes by the function's name, which is
// the same method for all of them here.
type instance string

func (i instance) ConfigName() string { return string(i) }

// Register makes a function a workflow, under a name that must never change. Its input is
// stored, so it should hold ids, never secrets or large values. Its context ends at a
// shutdown, which leaves the workflow pending.
func Register[I any](e *Engine, name string, body func(context.Context, I)) *Workflow[I] {
	w := &Workflow[I]{engine: e, name: instance(name), body: body}
	w.function = w.run
	e.workflows = append(e.workflows, func(in *incarnation) {
		// Every start of the process counts as a recovery attempt, so there is no cap.
		dbos.RegisterWorkflow(in.dbos, w.function, dbos.WithWorkflowName(name), dbos.WithInstance(w.name), dbos.WithMaxRecoveryAttempts(-1))
	})
	return w
}

func (w *Workflow[I]) run(workflow dbos.Context, in envelope[I]) (struct{}, error) {
	id, _ := dbos.GetWorkflowID(workflow) // It fails only outside a workflow.
	defer w.engine.current.Load().active.add(id)()

	ctx := telemetry.Under(workflow, in.Traceparent)
	token, err := w.engine.drawToken(ctx, dbos.GetExecutorID(workflow), id)
	if err == nil {
		w.body(token.On(ctx), in.Input)
	}
	return struct{}{}, workflow.Err()
}

// drawToken returns the token under which a workflow's calls and changes are refused once
// it has been taken over. It fails only when ctx ends.
func (e *Engine) drawToken(ctx context.Context, replica, workflowID string) (fence.Token, error) {
	if e.DB.Server == nil {
		return fence.Token{}, nil
	}
	token := fence.Token{Replica: replica, Workflow: workflowID}
	err := retry.Pauses{First: 50 * time.Millisecond, Longest: 2 * time.Second}.Do(ctx, func() (err error) {
		token.Epoch, err = e.DB.Epoch(ctx, replica)
		return err
	})
	if err == nil {
		e.log.InfoContext(ctx, "running a workflow", "workflow", workflowID, "epoch", token.Epoch)
	}
	return token, err
}

// Start begins the workflow that has this id, unless it has begun. It takes no
// context, because the end of a request must not cancel the work.
func (w *Workflow[I]) Start(id, traceparent string, input I) error {
	defer failpoint.Around("start workflow", string(w.name))()
	in := w.engine.current.Load()
	defer in.active.add(id)()
	_, err := dbos.RunWorkflow(in.dbos, w.function, envelope[I]{traceparent, input}, dbos.WithWorkflowID(id), dbos.WithRunInstance(w.name))
	if err != nil {
		w.engine.needsResume.Store(true)
		return apierr.New(apierr.Unavailable, "the work is stored, and begins as soon as the database can be written (%v)", err)
	}
	return nil
}
