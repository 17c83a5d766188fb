package jobs

import (
	"context"
	"slices"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/records"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Supply fills in variables that the host has lost, the task's and its jobs', and wakes what waits for them.
// The task's history first names those that the work now lacks.
func (r *Runner) Supply(ctx context.Context, t *pb.Task, env *commonv1.Environment) (missing []string, err error) {
	if len(environmentIDs(t)) == 0 {
		return nil, nil
	}
	if missing, err = r.supplyHost(ctx, t, env, false); err != nil {
		return nil, err
	}
	if _, err := r.store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) {
		tx.NoteMissing(missing)
		tx.Task.WaitingForEnvironment = false
	}); err != nil {
		return nil, err
	}
	if t.GetRunId() == "" || task.AtRest(t) {
		return missing, nil
	}
	_, err = r.recovery.SupplyEnvironment(ctx, &recoveryv1.SupplyEnvironmentRequest{RunId: t.GetRunId(), Environment: env})
	return missing, err
}

// MissingNames returns what Supply would, and changes nothing.
func (r *Runner) MissingNames(ctx context.Context, t *pb.Task, env *commonv1.Environment) ([]string, error) {
	return r.supplyHost(ctx, t, env, true)
}

func (r *Runner) supplyHost(ctx context.Context, t *pb.Task, env *commonv1.Environment, validateOnly bool) (all []string, _ error) {
	host := r.hosts.Of(t.GetSpec().GetHost())
	for _, id := range environmentIDs(t) {
		missing, err := host.SupplyEnvironment(ctx, id, env, validateOnly)
		if err != nil {
			return nil, err
		}
		all = append(all, missing...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// Lend gives the host a caller's variables for one call or job, and leaves the task's own as they are.
func (r *Runner) Lend(ctx context.Context, t *pb.Task, env *commonv1.Environment) (environmentID string, _ error) {
	host := r.hosts.Of(t.GetSpec().GetHost())
	environmentID = host.EnvironmentID(t.GetId()+"-job-"+ids.New(), env)
	return environmentID, host.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: environmentID, Environment: env, Sibling: t.GetEnvironmentId()})
}

func environmentIDs(t *pb.Task) []string {
	all := []string{t.GetEnvironmentId()}
	if task.IsFollowed(t) {
		all = append(all, t.GetFollow().GetEnvironmentId())
	}
	for _, job := range t.GetJobs() {
		// An attach whose variables are lost has lost its caller, and must fail.
		if job.GetAttach() == nil {
			all = append(all, job.GetEnvironmentId())
		}
	}
	return slices.DeleteFunc(all, func(id string) bool { return id == "" })
}
