package durable

import (
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Workflow starts runs of one function. Its input is stored, so it should hold
// ids, never secrets or large values.
type Workflow[I any] struct {
	engine *Engine
	name   instance
	body   func(*Flow, I)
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

// Register makes a function a workflow under a name that must never change.
// Given the same step results, the function must take the same steps.
func Register[I any](e *Engine, name string, body func(*Flow, I)) *Workflow[I] {
	w := &Workflow[I]{engine: e, name: instance(name), body: body}
	w.function = w.run
	e.workflows = append(e.workflows, func(l *life) {
		// Every start of the process counts as a recovery attempt, so there is no cap.
		dbos.RegisterWorkflow(l.dbos, w.function, dbos.WithWorkflowName(name), dbos.WithInstance(w.name), dbos.WithMaxRecoveryAttempts(-1))
	})
	return w
}

func (w *Workflow[I]) run(ctx dbos.Context, in envelope[I]) (struct{}, error) {
	f := &Flow{ctx: ctx, traceparent: in.Traceparent, engine: w.engine}
	id, _ := dbos.GetWorkflowID(ctx) // It fails only outside a workflow.
	l := w.engine.life.Load()
	func() {
		defer l.hands.hold(id)()
		w.body(f, in.Input)
	}()
	switch {
	case l.replica != "" && ctx.Err() == nil && database.IsServers(f.interrupted):
		// DBOS tries again after only some faults of a connection, and after the others
		// would end the workflow as failed, for good. This error has it leave the workflow
		// pending, for the takeover, which can tell whether it is still this replica's.
		w.engine.log.Warn("a workflow lost its checkpoint, and will go on from the one before", "workflow", id, "error", f.interrupted)
		l.hands.drop(id)
		return struct{}{}, dbos.ErrConflictingWorkflowID
	case l.replica == "" && database.CannotWrite(f.interrupted):
		w.engine.replay(ctx, id, f.interrupted)
	}
	return struct{}{}, f.interrupted
}

// replay has a workflow whose checkpoint was lost go on from the one before, as after
// a crash. DBOS would end it as failed, for good, and its leases would never be released.
func (e *Engine) replay(workflow dbos.Context, id string, cause error) {
	e.log.Warn("a workflow waits until the database can be written", "workflow", id, "error", cause)
	for workflow.Err() == nil {
		if _, err := dbos.ResumeWorkflows[struct{}](e.life.Load().dbos, []string{id}); err == nil {
			return
		}
		select {
		case <-time.After(time.Second):
		case <-workflow.Done():
		}
	}
}

// Start begins the workflow that has this id, unless it has begun. It takes no
// context, because the end of a request must not cancel the work.
func (w *Workflow[I]) Start(id, traceparent string, input I) error {
	defer failpoint.Around("start workflow", string(w.name))()
	l, id := w.engine.life.Load(), string(w.name)+"/"+id
	defer l.hands.hold(id)()
	_, err := dbos.RunWorkflow(l.dbos, w.function, envelope[I]{traceparent, input}, dbos.WithWorkflowID(id), dbos.WithRunInstance(w.name))
	if err != nil {
		w.engine.unbegun.Store(true)
		return apierr.New(apierr.Unavailable, "the work is stored, and begins as soon as the database can be written (%v)", err)
	}
	return err
}
