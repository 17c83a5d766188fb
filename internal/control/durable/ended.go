package durable

import (
	"context"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// keepFinished is far longer than any call could take that still means to start a workflow.
const keepFinished = 24 * time.Hour

// forgetFinished keeps DBOS's tables small.
func (e *Engine) forgetFinished(ctx context.Context) error {
	_, err := e.deleteWorkflows(ctx, dbos.WithFilterStatus(dbos.WorkflowStatusSuccess), dbos.WithFilterCompletedBefore(time.Now().Add(-keepFinished)))
	return err
}

// restartFailed begins anew the work of each workflow that DBOS has given up. DBOS never
// resumes one of those, nor starts another under its id. So it is deleted, and the
// service then starts whatever its records say is unfinished.
func (e *Engine) restartFailed(ctx context.Context) error {
	restart := func() error {
		deleted, err := e.deleteWorkflows(ctx, dbos.WithFilterAppVersion(version),
			dbos.WithFilterStatus(dbos.WorkflowStatusError, dbos.WorkflowStatusCancelled, dbos.WorkflowStatusMaxRecoveryAttemptsExceeded))
		if len(deleted) > 0 {
			e.log.Warn("workflows had failed, and their work begins again from its records", "workflows", deleted)
			e.needsResume.Store(true)
		}
		return err
	}
	if e.DB.Server == nil {
		return restart()
	}
	// Without the lock, a replica could delete the workflow that another has just restarted.
	return e.DB.Server.Briefly(ctx, restart)
}

// deleteWorkflows returns the ids that it has tried to delete: after an error they may be gone too.
func (e *Engine) deleteWorkflows(ctx context.Context, filters ...dbos.ListWorkflowsOption) (deleted []string, _ error) {
	client, cancel := e.client(ctx)
	defer cancel()
	filters = append(filters, dbos.WithFilterLimit(500), dbos.WithFilterLoadInput(false), dbos.WithFilterLoadOutput(false))
	for {
		found, err := dbos.ListWorkflows(client, filters...)
		if len(found) == 0 {
			return deleted, err
		}
		var ids []string
		for _, w := range found {
			ids = append(ids, w.ID)
		}
		deleted = append(deleted, ids...)
		if err := dbos.DeleteWorkflows(client, ids); err != nil {
			return deleted, err
		}
	}
}
