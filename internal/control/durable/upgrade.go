package durable

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// Version1 is a workflow that version 1 left unfinished. Its progress was kept in DBOS's
// record of its steps, which the service must move into its own.
type Version1 struct {
	// Name is the name that its function was registered under.
	Name  string
	Input json.RawMessage
	// Steps are those that it had finished, in order.
	Steps []Version1Step
}

// Version1Step is a finished step, and its result.
type Version1Step struct {
	Name   string
	Result json.RawMessage
}

// upgrade hands the unfinished workflows of version 1 to the service, and then deletes
// them. After a crash in between, the service is given the same ones again.
func (e *Engine) upgrade(ctx context.Context, migrate func(context.Context, []Version1) error) error {
	unfinished := []dbos.ListWorkflowsOption{
		dbos.WithFilterAppVersion("1"),
		dbos.WithFilterStatus(dbos.WorkflowStatusPending, dbos.WorkflowStatusEnqueued, dbos.WorkflowStatusError,
			dbos.WorkflowStatusCancelled, dbos.WorkflowStatusMaxRecoveryAttemptsExceeded),
	}
	client, cancel := e.client(ctx)
	defer cancel()
	stored, err := dbos.ListWorkflows(client, append(unfinished, dbos.WithFilterLoadInput(true), dbos.WithFilterLoadOutput(false))...)
	if err != nil {
		return err
	}
	var workflows []Version1
	for _, status := range stored {
		w, err := readVersion1(client, status)
		if err != nil {
			return fmt.Errorf("reading the workflow %s: %w", status.ID, err)
		}
		workflows = append(workflows, w)
	}
	if err := migrate(ctx, workflows); err != nil || len(workflows) == 0 {
		return err
	}
	_, err = e.deleteWorkflows(ctx, unfinished...)
	return err
}

// readVersion1 relies on DBOS's listing each stored value as its JSON text.
func readVersion1(client dbos.Context, status dbos.WorkflowStatus) (Version1, error) {
	var stored envelope[json.RawMessage]
	input, _ := status.Input.(string)
	if err := json.Unmarshal([]byte(input), &stored); err != nil {
		return Version1{}, err
	}
	w := Version1{Name: status.Name, Input: stored.Input}
	steps, err := dbos.GetWorkflowSteps(client, status.ID, dbos.WithStepsLoadOutput(true))
	for _, step := range steps {
		if result, ok := step.Output.(string); ok && step.Error == nil {
			w.Steps = append(w.Steps, Version1Step{Name: step.StepName, Result: json.RawMessage(result)})
		}
	}
	return w, err
}
