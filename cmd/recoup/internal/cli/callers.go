package cli

import (
	"context"
	"slices"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/callers"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Hosts refuse a lease that would wait for its caller. A command that only follows
// work takes no lease, so it makes the checks in this file itself.

func ownCallers() callers.Chain { return callers.Of(environ.Own()) }

// refuseToFollowOwnTask refuses a task that is at work, if that work waits for this command.
func refuseToFollowOwnTask(t *launchv1.Task) error {
	if !attention.InProgress(t) || !ownCallers().Has(t.GetId()) {
		return nil
	}
	return apierr.New(apierr.WaitsForCaller,
		"task %s waits for this command to end, so the command cannot follow it; `recoup task show` says where it stands", ids.Short(t.GetId()))
}

// refuseToAwaitOwnPrompt refuses a prompt whose turn could begin only after this command.
func (a *app) refuseToAwaitOwnPrompt(ctx context.Context, taskID string) error {
	if a.detached || len(ownCallers()) == 0 {
		return nil
	}
	t, err := a.findTask(ctx, taskID)
	if err != nil || !ownCallers().Has(t.GetId()) {
		return err
	}
	return apierr.New(apierr.WaitsForCaller,
		"task %s waits for this command to end, so the prompt was not sent; give --detach to queue it", ids.Short(t.GetId()))
}

// refuseToFollowOwnRun refuses a run that cannot end before this command does.
func (a *app) refuseToFollowOwnRun(ctx context.Context, r *recoveryv1.Run) error {
	chain := ownCallers()
	if len(chain) == 0 || !view.IsOpen(r) {
		return nil
	}
	if !chain.Has(r.GetAttemptId()) && !a.needsCallersLease(ctx, r, chain) {
		return nil
	}
	return apierr.New(apierr.WaitsForCaller,
		"run %s cannot end before this command does, so the command cannot follow it; `recoup recovery show` says where it stands", ids.Short(r.GetAttemptId()))
}

// needsCallersLease reports whether a run has yet to freeze paths that a caller holds.
func (a *app) needsCallersLease(ctx context.Context, r *recoveryv1.Run, chain callers.Chain) bool {
	if r.GetFreezeEventUtc() != nil {
		return false
	}
	// There may be no executor beside the server, and then no caller's lease is there either.
	held, _ := executorv1.NewWorkspaceServiceClient(a.conns[0]).ListLeases(ctx, &executorv1.ListLeasesRequest{})
	for _, lease := range held.GetLeases() {
		if !chain.Holds(lease.GetId(), lease.GetKind()) {
			continue
		}
		for _, wanted := range r.GetTarget().GetPaths() {
			if resolved, err := paths.Canonical(wanted); err == nil {
				wanted = resolved
			}
			overlaps := func(path string) bool { return paths.Within(path, wanted) || paths.Within(wanted, path) }
			if slices.ContainsFunc(slices.Concat(lease.GetPaths(), lease.GetSharedPaths()), overlaps) {
				return true
			}
		}
	}
	return false
}

// withCallers returns the variables with the callers that wait for what this command starts.
func (a *app) withCallers(vars environ.Env) environ.Env {
	if a.detached {
		return vars.Without(callers.Variable)
	}
	return callers.Extend(vars, ownCallers()...)
}
