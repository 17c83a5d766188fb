package cli

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) taskCommand() *cobra.Command {
	var detach, auto bool
	prompt := &cobra.Command{Use: "prompt ID [TEXT]", Short: "Send the agent another prompt, and follow it", Args: takes(1, 2)}
	prompt.Flags().BoolVarP(&detach, "detach", "d", false, "send the prompt and return at once")

	prompt.Flags().BoolVar(&auto, "auto", false, "for bots: send nothing if the task's pull requests have all ended")

	return group("task", "Look at tasks, and steer them",
		a.listCommand(),
		a.connected(&cobra.Command{Use: "show ID", Short: "Say where a task stands, where its work is and what has changed", Args: takes(1, 1)}, a.showWithChanges),
		a.onTask(&cobra.Command{Use: "watch ID", Short: "Follow a task; Ctrl-C leaves it running"},
			func(ctx context.Context, t *launchv1.Task) error { return a.followTask(ctx, t, false) }),
		a.client(prompt, func(ctx context.Context, args []string) error { return a.promptTask(ctx, args, detach, auto) }),
		a.client(&cobra.Command{Use: "answer ID allow|always|deny", Short: "Answer the agent's oldest question", Args: takes(2, 2)}, a.answerTask),
		a.recoverCommand(),
		a.onTask(&cobra.Command{Use: "stop ID", Short: "Cancel the turn and stop the agent; the work stays"}, a.stopTask),
		a.diffCommand(), a.checkpointsCommand(), a.rewindCommand(),
		a.syncCommand(), a.landCommand(),
		a.commitCommand(), a.pushCommand(), a.pullCommand(), a.attachCommand(), a.detachCommand(),
		a.removeCommand(), a.restoreCommand(),
	)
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
	found, err := a.launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: args[0], Compare: true})
	if err != nil {
		return err
	}
	t := found.GetTask()
	resp, err := a.workspaces.ListTaskChanges(ctx, &launchv1.ListTaskChangesRequest{TaskId: t.GetId()})
	if err != nil && !apierr.Is(err, apierr.NotFound) {
		a.progress.Notef("Its changes cannot be read now: %s", a.explain(err))
	}
	return a.result(&launchv1.TaskReport{Task: t, Trackers: resp.GetTrackers()}, func() { a.out.Task(t, resp.GetTrackers()...) })
}

func (a *app) showTask(t *launchv1.Task) error {
	return a.result(&launchv1.GetTaskResponse{Task: t}, func() { a.out.Task(t) })
}

// followTask follows a task for as long as it can, and ends the command by how it stands.
func (a *app) followTask(ctx context.Context, t *launchv1.Task, owns bool) (err error) {
	if err := cmp.Or(attention.Check(t), refuseToFollowOwnTask(t)); err != nil {
		return err
	}
	follower := a.follower(owns)
	isFirstTurn := t.GetFollow() == nil
	// A hook that runs this command would wait for its own commit.
	follower.FollowsJobs = !owns && !ownCallers().Has(t.GetId())
	for {
		// An action that began no turn has none to replay.
		if attention.InProgress(t) || !owns {
			if t, err = follower.Task(ctx, t); err != nil {
				return err
			}
		}
		if owns && t.GetSpec().GetUntilMerged() != nil && isFirstTurn && attention.Offers(t, attention.WatchPullRequests) && ctx.Err() == nil {
			a.noteFollowing()
			follower.Owns = false
			if t, err = follower.PullRequests(ctx, t, 0); err != nil {
				return err
			}
		}
		a.progress.Printf("")
		canAsk := follower.Person != nil && !a.json && ctx.Err() == nil
		// Going on past a budget takes an amount, which the summary's command has room for.
		if !canAsk || !attention.Offers(t, attention.Recover) || t.GetActiveError().GetCategory() == apierr.BudgetExceeded {
			break
		}
		recovered, err := a.offerActions(ctx, t, follower.Person)
		if err != nil {
			return err
		}
		if recovered == nil {
			break
		}
		t = recovered
	}
	if err := a.showTask(t); err != nil {
		return err
	}
	return taskStatus(ctx, t)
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

func (a *app) promptTask(ctx context.Context, args []string, detach, auto bool) error {
	text, err := a.readPrompt(args[1:])
	if err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	if err := a.refuseToAwaitOwnPrompt(ctx, args[0]); err != nil {
		return err
	}
	resp, err := a.launch.PromptTask(context.WithoutCancel(ctx), &launchv1.PromptTaskRequest{RequestId: ids.New(), TaskId: args[0], Prompt: text, Environment: a.env, Automatic: auto})
	if err != nil {
		return err
	}
	// A prompt gets a later number than all before it, and goes first only past held ones.
	if turns := resp.GetTask().GetPendingTurns(); len(turns) > 1 && turns[0] == slices.Max(turns) {
		a.progress.Notef("The prompts that were held follow this one.")
	} else if len(turns) > 1 {
		a.progress.Notef("The prompt is number %d in line.", len(turns))
	}
	if detach {
		return a.showTask(resp.GetTask())
	}
	return a.followTask(ctx, resp.GetTask(), true)
}

func (a *app) answerTask(ctx context.Context, args []string) error {
	answer, ok := enum.Parse[commonv1.Answer](args[1])
	if !ok {
		return usage("%q is no answer; say allow, always or deny", args[1])
	}
	t, err := a.findTask(ctx, args[0])
	if err != nil {
		return err
	}
	if len(t.GetQuestions()) == 0 { // The request must name one.
		return apierr.New(apierr.WrongState, "task %s is %s, and has no open question", ids.Short(t.GetId()), enum.Name(t.GetState()))
	}
	resp, err := a.launch.AnswerTask(ctx, &launchv1.AnswerTaskRequest{TaskId: t.GetId(), QuestionId: t.GetQuestions()[0].GetId(), Answer: answer})
	if err != nil {
		return err
	}
	a.progress.Notef("Answered %s to %s", enum.Name(answer), view.Request(t.GetQuestions()[0].GetToolCall()))
	return a.showTask(resp.GetTask())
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
