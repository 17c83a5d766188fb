package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func (a *app) recoveryCommand() *cobra.Command {
	var (
		finished, detach       bool
		task, proposal, reason string
	)
	list := &cobra.Command{Use: "list", Short: "List the open runs, newest first", Args: cobra.NoArgs}
	list.Flags().BoolVar(&finished, "finished", false, "list the runs that have ended instead")
	list.Flags().StringVar(&task, "task", "", "only the runs of the task `ID`")

	confirm := &cobra.Command{Use: "confirm ID", Short: "Apply the fix that waits, and follow the run"}
	reject := &cobra.Command{Use: "reject ID", Short: "Turn the fix down, and follow the next attempt"}
	reject.Flags().StringVar(&reason, "reason", "", "`TEXT` that tells the next attempt why")
	for _, cmd := range []*cobra.Command{confirm, reject} {
		cmd.Flags().StringVar(&proposal, "proposal", "", "refuse unless the fix that waits has this `ID`")
		cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return at once")
	}
	decide := func(transition recoveryv1.Transition) func(context.Context, *recoveryv1.Run) error {
		return func(ctx context.Context, r *recoveryv1.Run) error {
			return a.decideRun(ctx, r, decision{transition, proposal, reason}, detach)
		}
	}

	cmd := group("recovery", "Look at attempts to fix a red gate, and decide on their fixes",
		a.connected(list, func(ctx context.Context, _ []string) error { return a.listRuns(ctx, task, finished) }),
		a.onRun(a.verboseFlag(&cobra.Command{Use: "show ID", Short: "Show a run: its steps, fixes and reviews"}), a.showLedger),
		a.onRun(a.verboseFlag(&cobra.Command{Use: "watch ID", Short: "Follow a run; Ctrl-C leaves it running"}),
			func(ctx context.Context, r *recoveryv1.Run) error { return a.followRun(ctx, r, false, nil) }),
		a.onRun(confirm, decide(recoveryv1.Transition_TRANSITION_CONFIRMED)),
		a.onRun(reject, decide(recoveryv1.Transition_TRANSITION_REJECTED)),
		a.onRun(&cobra.Command{Use: "retry ID", Short: "Try a run's fixer now, in place of waiting"}, a.retryRun),
		a.onRun(&cobra.Command{Use: "cancel ID", Short: "End a run, and take back any fix it has not finished with"}, a.cancelRun),
		a.onRun(&cobra.Command{Use: "undo ID", Short: "Take a recovered run's fix back"}, a.undoRun),
		a.onRun(&cobra.Command{Use: "ledger ID", Short: "Print a run's ledger as JSON Lines"}, a.exportLedger),
		a.connected(&cobra.Command{Use: "break ID", Short: "Unlock a run's files, when the run cannot be cancelled", Args: takes(1, 1)}, a.breakFreeze),
	)
	cmd.Long = cmd.Short + `.

A run deals with one red gate, in one or more attempts. Name it by its id, or by the id or the
branch of its task, which means the task's latest run. Inside a task's worktree, leave it out.`
	return cmd
}

func (a *app) onRun(cmd *cobra.Command, run func(context.Context, *recoveryv1.Run) error) *cobra.Command {
	cmd.Args = takes(1, 1)
	a.inferTask(a.connected(cmd, func(ctx context.Context, args []string) error {
		r, err := a.findRun(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, r)
	}))
	cmd.ValidArgsFunction = a.fromServer(a.runIDs)
	return cmd
}

// findRun takes a run's id, or else whatever names a task, for the latest run of that.
func (a *app) findRun(ctx context.Context, name string) (*recoveryv1.Run, error) {
	resp, notFound := a.recovery.GetRun(ctx, &recoveryv1.GetRunRequest{RunId: name})
	if !apierr.Is(notFound, apierr.NotFound) {
		return resp.GetRun(), notFound
	}
	t, err := a.findTask(ctx, name)
	if apierr.Is(err, apierr.AmbiguousID) {
		return nil, err
	} else if err != nil {
		return nil, notFound
	}
	runs, err := view.RunsOf(ctx, a.recovery, t.GetId())
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return nil, apierr.New(apierr.NotFound, "task %s has needed no fix, and so has no run; `recoup task show %[1]s` says where it stands", ids.Short(t.GetId()))
	}
	resp, err = a.recovery.GetRun(ctx, &recoveryv1.GetRunRequest{RunId: runs[0].GetAttemptId()})
	return resp.GetRun(), err
}

func (a *app) listRuns(ctx context.Context, task string, finished bool) error {
	// Only launch can complete a prefix. An id that it does not know may be another caller's.
	if found, err := a.launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: task}); task != "" && err == nil {
		task = found.GetTask().GetId()
	}
	show := func(runs []*recoveryv1.RunSummary, none string) func() {
		return func() {
			if len(runs) == 0 {
				a.progress.Printf("%s", none)
			} else {
				a.out.Runs(runs)
			}
		}
	}
	if finished {
		resp, err := a.recovery.ListFinishedRuns(ctx, &recoveryv1.ListFinishedRunsRequest{TaskId: task})
		if err != nil {
			return err
		}
		return a.result(resp, show(resp.GetRuns(), "No run has ended yet."))
	}
	resp, err := a.recovery.ListActiveRuns(ctx, &recoveryv1.ListActiveRunsRequest{TaskId: task, PageSize: 1000})
	if err != nil {
		return err
	}
	return a.result(resp, show(resp.GetRuns(), "No run is open. --finished lists those that have ended."))
}

func (a *app) showRun(r *recoveryv1.Run) error {
	return a.result(&recoveryv1.GetRunResponse{Run: r}, func() { a.out.Run(r) })
}

func (a *app) ledger(ctx context.Context, r *recoveryv1.Run) (events []*recoveryv1.RunEvent, err error) {
	for req := (&recoveryv1.ListLedgerRequest{RunId: r.GetAttemptId()}); ; {
		resp, err := a.recovery.ListLedger(ctx, req)
		if events = append(events, resp.GetEvents()...); resp.GetNextPageToken() == "" {
			return events, err
		}
		req.PageToken = resp.GetNextPageToken()
	}
}

func (a *app) showLedger(ctx context.Context, r *recoveryv1.Run) error {
	events, err := a.ledger(ctx, r)
	if err != nil {
		return err
	}
	if !a.json {
		a.out.Ledger(r, events)
	}
	return a.showRun(r)
}

func (a *app) exportLedger(ctx context.Context, r *recoveryv1.Run) error {
	events, err := a.ledger(ctx, r)
	if err != nil {
		return err
	}
	for _, event := range events {
		line, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(event)
		if err == nil {
			_, err = fmt.Println(string(line))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// followRun follows a run for as long as it can, and ends the command by how it stands.
func (a *app) followRun(ctx context.Context, r *recoveryv1.Run, owns bool, begin func(*recoveryv1.LedgerEntry) bool) error {
	// The host checks a run that this command has just started, once it needs a lease.
	if !owns {
		if err := a.refuseToFollowOwnRun(ctx, r); err != nil {
			return err
		}
	}
	r, err := a.follower(owns).Run(ctx, r, begin)
	if err != nil {
		return err
	}
	a.progress.Printf("")
	syncHasFailed, err := a.showEnding(ctx, r)
	if err != nil {
		return err
	}
	if syncHasFailed && ctx.Err() == nil {
		return exitFailed
	}
	return runStatus(ctx, r)
}

func runStatus(ctx context.Context, r *recoveryv1.Run) error {
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case view.IsOpen(r):
		return exitWaiting
	case r.GetState() != recoveryv1.RunState_RUN_STATE_RECOVERED:
		return exitFailed
	}
	return nil
}

// showEnding shows a run that has been followed. If it has ended and is a
// task's, what matters is where that leaves the task.
func (a *app) showEnding(ctx context.Context, r *recoveryv1.Run) (syncHasFailed bool, _ error) {
	if r.GetTaskId() != "" && !view.IsOpen(r) && !ownCallers().Has(r.GetTaskId()) {
		// A sync or a landing goes on after its run, and may come to need a person again.
		isSync := func(t *launchv1.Task) bool { return t.GetStage() == launchv1.Stage_STAGE_SYNC }
		t, err := a.awaitTask(ctx, &launchv1.Task{Id: r.GetTaskId()}, func(t *launchv1.Task) bool {
			return t.GetRunId() != r.GetAttemptId() && (!isSync(t) || t.GetAttention().GetNeedsPerson())
		})
		syncHasFailed = isSync(t) && t.GetState() == launchv1.TaskState_TASK_STATE_FAILED
		if err == nil && !a.json && (t.GetRunId() == r.GetAttemptId() || isSync(t)) {
			return syncHasFailed, a.summarize(ctx, t)
		}
	}
	return syncHasFailed, a.showRun(r)
}

type decision struct {
	transition       recoveryv1.Transition
	proposal, reason string
}

func (a *app) decideRun(ctx context.Context, r *recoveryv1.Run, d decision, detach bool) error {
	id, attempt := r.GetAttemptId(), view.Latest(r)
	if err := attention.Check(r); err != nil {
		return err
	}
	if !attention.Offers(r, attention.Confirm) {
		return apierr.New(apierr.WrongState, "run %s is %s, and no fix waits for a person", ids.Short(id), enum.Name(r.GetState()))
	}
	// The machine may have restarted while the fix waited.
	follower := a.follower(true)
	supply := follower.RunSupplier(id)
	if err := follower.CheckVariables(ctx, supply); err != nil {
		return err
	}
	r, differences, err := a.sendDecision(ctx, id, cmp.Or(d.proposal, attempt.GetProposal().GetId()), d)
	if err != nil {
		return err
	}
	// Only now, since a decision that is refused must leave the run as it was.
	missing, err := supply.Supply(ctx)
	if err != nil {
		return err
	}
	if detach {
		// Whoever follows the run reads these in its history.
		a.noteDifferences(differences)
		if len(missing) > 0 {
			a.progress.Printf("%s", hostclient.MissingNote(missing))
		}
		return a.showRun(r)
	}
	return a.followRun(ctx, r, true, func(e *recoveryv1.LedgerEntry) bool {
		return e.GetTransition() == d.transition && e.GetAttempt() == attempt.GetNumber()
	})
}

func (a *app) sendDecision(ctx context.Context, runID, proposalID string, d decision) (_ *recoveryv1.Run, differences []string, _ error) {
	if d.transition == recoveryv1.Transition_TRANSITION_CONFIRMED {
		resp, err := a.recovery.ConfirmRun(ctx, &recoveryv1.ConfirmRunRequest{RequestId: ids.New(), RunId: runID, ProposalId: proposalID})
		return resp.GetRun(), resp.GetDifferences(), err
	}
	resp, err := a.recovery.RejectRun(ctx, &recoveryv1.RejectRunRequest{
		RequestId:  ids.New(),
		RunId:      runID,
		ProposalId: proposalID,
		Reason:     redact.ForEnvironment(a.env).String(d.reason),
	})
	return resp.GetRun(), nil, err
}

func (a *app) noteDifferences(differences []string) {
	for _, difference := range differences {
		a.progress.Printf("Note: %s.", difference)
	}
}

func (a *app) retryRun(ctx context.Context, r *recoveryv1.Run) error {
	resp, err := a.recovery.RetryRun(ctx, &recoveryv1.RetryRunRequest{RequestId: ids.New(), RunId: r.GetAttemptId()})
	if err != nil {
		return err
	}
	return a.showRun(resp.GetRun())
}

func (a *app) cancelRun(ctx context.Context, r *recoveryv1.Run) error {
	resp, err := a.recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RequestId: ids.New(), RunId: r.GetAttemptId()})
	if err != nil {
		return err
	}
	// An older server has taken the cancel too, though the run cannot be followed there.
	if attention.Check(r) != nil {
		return a.showRun(resp.GetRun())
	}
	r, err = a.follower(false).Run(ctx, r, func(e *recoveryv1.LedgerEntry) bool {
		return e.GetTransition() == recoveryv1.Transition_TRANSITION_CANCEL_REQUESTED
	})
	if err != nil {
		return err
	}
	_, err = a.showEnding(ctx, r)
	return err
}

func (a *app) undoRun(ctx context.Context, r *recoveryv1.Run) error {
	resp, err := a.recovery.UndoRun(ctx, &recoveryv1.UndoRunRequest{RequestId: ids.New(), RunId: r.GetAttemptId()})
	if err != nil {
		return err
	}
	a.noteDifferences(resp.GetDifferences())
	return a.result(resp, func() {
		if resp.GetAlreadyUndone() {
			a.out.Printf("Nothing was changed: the fix of run %s was taken back earlier.", ids.Short(r.GetAttemptId()))
		} else {
			a.out.Checkf(true, "The fix of run %s is undone.", ids.Short(r.GetAttemptId()))
		}
	})
}

// breakFreeze first tries the executor beside the server, since recovery may be what is stuck.
func (a *app) breakFreeze(ctx context.Context, args []string) (err error) {
	workspace := executorv1.NewWorkspaceServiceClient(a.conns[0])
	held, _ := workspace.ListLeases(ctx, &executorv1.ListLeasesRequest{}) // There may be no executor there.
	freezes := slices.DeleteFunc(held.GetLeases(), func(l *executorv1.Lease) bool {
		return l.GetKind() != executorv1.LeaseKind_LEASE_KIND_FREEZE || args[0] == "" || !strings.HasPrefix(l.GetId(), args[0])
	})
	var resp *recoveryv1.BreakFreezeResponse
	if len(freezes) == 1 {
		resp = &recoveryv1.BreakFreezeResponse{ThawedPaths: freezes[0].GetPaths()}
		_, err = workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: freezes[0].GetId()})
		limited, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		// Ignore the error: the run finds out by itself if it ever tries to apply its fix.
		_, _ = a.recovery.BreakFreeze(limited, &recoveryv1.BreakFreezeRequest{RunId: freezes[0].GetId()})
	} else {
		resp, err = a.recovery.BreakFreeze(ctx, &recoveryv1.BreakFreezeRequest{RunId: args[0]})
	}
	if err != nil {
		return err
	} else if len(resp.GetThawedPaths()) == 0 {
		return apierr.New(apierr.NotFound, "run %s has nothing locked; `recoup recovery list` shows the open runs", args[0])
	}
	return a.result(resp, func() {
		a.out.Checkf(true, "%s is no longer locked. The run can apply no fix now, and is cancelled if it can be reached.", strings.Join(resp.GetThawedPaths(), ", "))
	})
}
