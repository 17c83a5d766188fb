package jobs

import (
	"context"
	"slices"

	"github.com/recoup/recoup/internal/control/records"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Supply fills in variables that the host has lost, the task's and its jobs', and wakes what waits for them.
func (r *Runner) Supply(ctx context.Context, t *pb.Task, env *commonv1.Environment) error {
	ids := []string{t.GetEnvironmentId()}
	for _, job := range t.GetJobs() {
		// An attach whose variables are lost has lost its caller, and must fail.
		if job.GetAttach() == nil {
			ids = append(ids, job.GetEnvironmentId())
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == "" })
	if len(ids) == 0 {
		return nil
	}
	host := r.hosts.Of(t.GetSpec().GetHost())
	for _, id := range ids {
		if err := host.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: id, Environment: env, KeepExisting: true}); err != nil {
			return err
		}
	}
	if _, err := r.store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.Task.WaitingForEnvironment = false }); err != nil {
		return err
	}
	if t.GetRunId() == "" || task.AtRest(t) {
		return nil
	}
	_, err := r.recovery.SupplyEnvironment(ctx, &recoveryv1.SupplyEnvironmentRequest{RunId: t.GetRunId(), Environment: env})
	return err
}
