package cli

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) taskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task",
		Short: "Look at tasks, and steer them",
		Long: `Look at tasks, and steer them.

Name a task by its id, the start of that, or its branch. Inside its worktree, leave it out.`,
		Example: `  recoup task list
  recoup task prompt 3f2a "Add a test too"
  recoup task land 3f2a`,
	}
	show := a.connected(a.verboseFlag(&cobra.Command{Use: "show ID", Short: "Say where a task stands, what it said and what has changed", Args: takes(1, 1)}), a.showWithChanges)
	watch := a.onTask(a.verboseFlag(&cobra.Command{Use: "watch ID", Short: "Follow a task; Ctrl-C leaves it running"}),
		func(ctx context.Context, t *launchv1.Task) error { return a.followTask(ctx, t, false) })
	stop := a.onTask(&cobra.Command{Use: "stop ID", Short: "Cancel the turn and stop the agent; the work stays"}, a.stopTask)
	restore := a.restoreCommand()
	restore.ValidArgsFunction = a.completeTasks(false, nil)

	section(cmd, "Look", append([]*cobra.Command{a.listCommand()}, a.inferTask(show, watch, a.logCommand(), a.diffCommand(), a.pathCommand(), a.execCommand())...)...)
	section(cmd, "Steer", a.inferTask(a.promptCommand(), a.answerCommand(), a.recoverCommand(), a.dismissCommand(), a.setCommand(), stop, a.attachCommand(), a.detachCommand())...)
	section(cmd, "Take the work", a.inferTask(a.commitCommand(), a.syncCommand(), a.landCommand(), a.pushCommand(), a.pullCommand())...)
	section(cmd, "Undo and tidy", append(a.inferTask(a.checkpointsCommand(), a.rewindCommand(), a.removeCommand()), a.pruneCommand(), restore)...)
	return cmd
}

func (a *app) onTask(cmd *cobra.Command, run func(context.Context, *launchv1.Task) error) *cobra.Command {
	cmd.Args = takes(1, 1)
	return a.client(cmd, func(ctx context.Context, args []string) error {
		t, err := a.findTask(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, t)
	})
}

// findTask connects first.
func (a *app) findTask(ctx context.Context, id string) (*launchv1.Task, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	resp, err := a.launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id})
	return resp.GetTask(), err
}

// showWithChanges is `task show`.
func (a *app) showWithChanges(ctx context.Context, args []string) error {
	report, err := a.report(ctx, args[0])
	if err != nil {
		return err
	}
	return a.result(report, func() { a.out.Outcome(report.GetTask(), report.GetTrackers()...) })
}

// report returns a task with its changes, and with where those stand now.
func (a *app) report(ctx context.Context, id string) (*launchv1.TaskReport, error) {
	var found *launchv1.GetTaskResponse
	var comparing errgroup.Group
	comparing.Go(func() (err error) {
		found, err = a.launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id, Compare: true})
		return err
	})
	changes, changesErr := a.workspaces.ListTaskChanges(ctx, &launchv1.ListTaskChangesRequest{TaskId: id})
	if err := comparing.Wait(); err != nil {
		return nil, err
	}
	if changesErr != nil && !apierr.Is(changesErr, apierr.NotFound) {
		a.progress.Notef("Its changes cannot be read now: %s", a.explain(changesErr))
	}
	return &launchv1.TaskReport{Task: found.GetTask(), Trackers: changes.GetTrackers()}, nil
}

// summarize ends the following of a task.
func (a *app) summarize(ctx context.Context, t *launchv1.Task) error {
	isReadable := !attention.InProgress(t) && !t.GetRemoved() && t.GetWorkspacePath() != "" && t.GetActiveError().GetCategory() != apierr.HostUnreachable
	if a.json || !isReadable || ctx.Err() != nil {
		return a.showTask(t)
	}
	// The task may have gone on already, and it is this turn that the exit status is about.
	report, err := a.report(ctx, t.GetId())
	if err != nil || report.GetTask().GetCurrentTurn() != t.GetCurrentTurn() {
		report = &launchv1.TaskReport{Task: t}
	}
	a.out.Outcome(report.GetTask(), report.GetTrackers()...)
	return nil
}

func (a *app) showTask(t *launchv1.Task) error {
	return a.result(&launchv1.GetTaskResponse{Task: t}, func() { a.out.Task(t) })
}

// followTask follows a task for as long as it can, and ends the command by how it stands.
func (a *app) followTask(ctx context.Context, t *launchv1.Task, owns bool) error {
	t, err := a.followToRest(ctx, t, owns)
	if err == nil {
		err = a.summarize(ctx, t)
	}
	return cmp.Or(err, taskStatus(ctx, t))
}

// followToRest follows a task, and offers a person the actions of each failure that it meets.
func (a *app) followToRest(ctx context.Context, t *launchv1.Task, owns bool) (_ *launchv1.Task, err error) {
	if err := cmp.Or(attention.Check(t), refuseToFollowOwnTask(t)); err != nil {
		return nil, err
	}
	follower := a.follower(owns)
	// In a conversation the next prompt comes first, and the daemon follows the pull request meanwhile.
	awaitsMerge := owns && t.GetSpec().GetUntilMerged() != nil && t.GetFollow() == nil && !a.conversing
	// A hook that runs this command would wait for its own commit.
	follower.FollowsJobs = !owns && !ownCallers().Has(t.GetId())
	for {
		// An action that began no turn has none to replay.
		if attention.InProgress(t) || !owns {
			if t, err = follower.Task(ctx, t); err != nil {
				return nil, err
			}
		}
		if awaitsMerge && attention.Offers(t, attention.WatchPullRequests) && ctx.Err() == nil {
			a.noteFollowing()
			follower.Owns = false
			if t, err = follower.PullRequests(ctx, t, 0); err != nil {
				return nil, err
			}
		}
		a.progress.Printf("")
		canAsk := follower.Person != nil && !a.json && ctx.Err() == nil
		// Going on past a budget takes an amount, which the summary's command has room for.
		if !canAsk || !attention.Offers(t, attention.Recover) || t.GetActiveError().GetCategory() == apierr.BudgetExceeded {
			return t, nil
		}
		recovered, err := a.offerActions(ctx, t, follower.Person)
		if err != nil || recovered == nil {
			return t, err
		}
		t = recovered
	}
}

// taskStatus returns the exit status for a task that has been followed, or nil for 0.
func taskStatus(ctx context.Context, t *launchv1.Task) error {
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case attention.InProgress(t):
		return exitWaiting
	case t.GetFollow().GetState() == launchv1.FollowState_FOLLOW_STATE_CLOSED, t.GetFollow().GetState() == launchv1.FollowState_FOLLOW_STATE_STOPPED:
		return exitFailed
	case t.GetState() != launchv1.TaskState_TASK_STATE_COMPLETED || t.GetAttention().GetNeedsPerson() || t.GetFailedJob() != nil:
		return exitFailed
	}
	return nil
}

func (a *app) stopTask(ctx context.Context, t *launchv1.Task) error {
	resp, err := a.launch.StopTask(ctx, &launchv1.StopTaskRequest{RequestId: ids.New(), TaskId: t.GetId()})
	if err != nil {
		return err
	}
	if t, err = a.awaitTask(ctx, resp.GetTask(), hasStopped); err != nil {
		return err
	}
	return a.showTask(t)
}

func hasStopped(t *launchv1.Task) bool {
	isOwn := ownCallers().Has(t.GetId()) // A hook that runs this command is among what is stopped.
	return !t.GetStopping() && (isOwn || !slices.ContainsFunc(t.GetJobs(), (*launchv1.Job).GetStopping))
}

// awaitTask returns a task once the condition holds, or it is at rest and none of its jobs is being stopped.
func (a *app) awaitTask(ctx context.Context, t *launchv1.Task, holds func(*launchv1.Task) bool) (*launchv1.Task, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req := &launchv1.WatchTaskRequest{
		TaskId:        t.GetId(),
		AfterSequence: math.MaxInt64, // No event is wanted, only the task itself.
		UntilJobsEnd:  slices.ContainsFunc(t.GetJobs(), (*launchv1.Job).GetStopping),
	}
	for resp, err := range rpc.Messages(a.launch.WatchTask(ctx, req)) {
		if t = resp.GetTask(); err != nil || holds(t) {
			return t, err
		}
	}
	return t, nil
}
