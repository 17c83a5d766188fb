package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const maxLandings = 1000

func (a *app) landCommand() *cobra.Command {
	var squash bool
	asked := &launchv1.Sync{Land: new(launchv1.Land)}
	cmd := &cobra.Command{
		Use:   "land ID...",
		Short: "Merge tasks into their base branch, one at a time, and only if the gate passes",
		Long: `Merge tasks into their base branch, one at a time, and only if the gate passes.

For each task in turn, this commits what is uncommitted, syncs with the branch's
present tip, runs the gate on that result, and moves the branch forward to it.
A task that cannot be made green is set aside, and the rest still land. Your
own files are never overwritten, and nothing is pushed.

Exit status: 0 all landed, 1 some did not, 2 wrong usage, 3 the rest wait for you,
130 interrupted.`,
		Example: "  recoup task land 3f2a 9c41 --yes --rm",
		Args:    takes(1, maxLandings),
	}
	cmd.Flags().StringVar(&asked.Land.Into, "into", "", "land on the local branch `BRANCH` (default: each task's base)")
	cmd.Flags().BoolVar(&squash, "squash", false, "make one commit of each task")
	cmd.Flags().BoolVar(&asked.Land.Remove, "rm", false, "remove each task once it has landed")
	cmd.Flags().BoolVarP(&asked.AutoConfirm, "yes", "y", false, yesUsage)
	cmd.Flags().BoolP("detach", "d", false, "put the tasks in line and return at once")
	return a.client(a.verboseFlag(cmd), func(ctx context.Context, args []string) error {
		if asked.Land.Into = sources.ShortBranch(asked.GetLand().GetInto()); cmd.Flags().Changed("into") && !sources.IsBranchName(asked.GetLand().GetInto()) {
			return usage("--into takes the name of a local branch")
		}
		if squash {
			asked.Method = materializerv1.SyncMethod_SYNC_METHOD_SQUASH
		}
		return a.landTasks(ctx, args, asked)
	})
}

func (a *app) landTasks(ctx context.Context, prefixes []string, asked *launchv1.Sync) error {
	report := new(launchv1.LandReport)
	// A mistyped id must stop the command before anything has landed.
	for _, prefix := range prefixes {
		t, err := a.findTask(ctx, prefix)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(report.GetResults(), func(r *launchv1.LandResult) bool { return r.GetTask().GetId() == t.GetId() }) {
			report.Results = append(report.Results, &launchv1.LandResult{Task: t})
		}
	}
	// All get in line first, so that they land in this order even if this command ends.
	var inLine []*launchv1.LandResult
	for _, result := range report.GetResults() {
		t, err := a.beginSync(ctx, result.GetTask(), asked)
		if rpc.Transient(err) {
			return err
		} else if err != nil {
			result.Message = "was refused: " + a.explain(err)
			continue
		}
		result.Task, result.Message = t, "is in line"
		inLine = append(inLine, result)
	}
	if !a.detached {
		if err := a.followLandings(ctx, inLine); err != nil {
			return err
		}
	}
	if err := a.result(report, func() { a.out.Landings(report.GetResults()) }); err != nil {
		return err
	}
	if a.detached && len(inLine) == len(report.GetResults()) {
		return nil
	}
	return landStatus(ctx, report.GetResults(), inLine)
}

// followLandings follows each landing for as long as it can, and fills in how it then stands.
func (a *app) followLandings(ctx context.Context, results []*launchv1.LandResult) error {
	// Ctrl-C must not let the next in line land while the first is being stopped.
	all := taskIDs(results)
	defer context.AfterFunc(ctx, func() {
		for _, id := range slices.Backward(all) {
			// Ignore the error: following that task stops it too, and reports it.
			_, _ = a.launch.StopTask(context.WithoutCancel(ctx), &launchv1.StopTaskRequest{TaskId: id, OnlySync: true})
		}
	})()
	follower := a.follower(true)
	follower.FollowsJobs = true // For --rm.
	ended := make([]*launchv1.Task, len(results))
	for i, result := range results {
		if len(results) > 1 {
			a.progress.Headingf("Task %s: %s", ids.Short(result.GetTask().GetId()), result.GetTask().GetTitle())
		}
		var err error
		// One that has landed and been removed meanwhile is found below.
		if ended[i], err = follower.Task(ctx, result.GetTask()); err != nil && !apierr.Is(err, apierr.NotFound) {
			return err
		}
	}
	a.progress.Printf("")
	for i, t := range ended {
		if attention.InProgress(t) {
			resp, err := a.launch.GetTask(context.WithoutCancel(ctx), &launchv1.GetTaskRequest{TaskId: t.GetId(), EvenIfRemoved: true})
			if err != nil {
				return err
			}
			t = resp.GetTask()
		}
		results[i].Task = t
		results[i].Landed, results[i].Message = view.LandingOutcome(t)
	}
	return nil
}

func taskIDs(results []*launchv1.LandResult) (all []string) {
	for _, result := range results {
		all = append(all, result.GetTask().GetId())
	}
	return all
}

func landStatus(ctx context.Context, results, inLine []*launchv1.LandResult) (status error) {
	if ctx.Err() != nil {
		return exitInterrupted
	}
	for _, result := range results {
		switch {
		case result.GetLanded():
		case slices.Contains(inLine, result) && attention.InProgress(result.GetTask()):
			status = exitWaiting
		default:
			return exitFailed
		}
	}
	return status
}
