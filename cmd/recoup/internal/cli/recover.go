package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/follow"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/settings"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const pickBaseBranch = launchv1.RecoveryAction_RECOVERY_ACTION_PICK_BASE_BRANCH

func (a *app) recoverCommand() *cobra.Command {
	var detach bool
	var budget string
	req := new(launchv1.RecoverTaskRequest)
	cmd := &cobra.Command{
		Use: "recover ID ACTION [--base BRANCH]", Short: "Take one of a failure's actions, and follow the task", Args: takes(2, 2),
		Long: `Take one of a failure's actions, and follow the task.

` + "`recoup task show ID`" + ` lists those that the failure has:
  retry_default      start from the remote's default branch
  pick_base_branch   start from --base BRANCH; without it, list the branches
  retry_runtime      install and start the agent again
  retry              try again as is, or now in place of waiting
  mark_review_done   complete the task, because its pull requests have ended`,
	}
	cmd.ValidArgsFunction = oneOf(enum.Names[launchv1.RecoveryAction]()...)
	cmd.Flags().StringVar(&req.Base, "base", "", "the `BRANCH` for pick_base_branch")
	cmd.Flags().StringVar(&req.Stamp, "stamp", "", "refuse unless the task's failure is still the one with this `STAMP`")
	cmd.Flags().StringVar(&budget, "budget", "", "go on until the task has cost `USD` dollars in all")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return at once")
	return a.client(a.verboseFlag(cmd), func(ctx context.Context, args []string) error {
		var known bool
		if req.Action, known = enum.Parse[launchv1.RecoveryAction](strings.ReplaceAll(args[1], "-", "_")); !known {
			return usage("there is no action %q; choose retry_default, pick_base_branch, retry_runtime, retry or mark_review_done", args[1])
		}
		t, err := a.findTask(ctx, args[0])
		if err != nil {
			return err
		}
		if req.BudgetUsd, err = settings.ParseBudget(budget); err != nil {
			return err
		}
		if t.GetActiveError() == nil && t.GetStep() == "" && !attention.Offers(t, attention.TryNow) {
			return apierr.New(apierr.WrongState, "task %s is %s, and has no failure to recover from", ids.Short(t.GetId()), enum.Name(t.GetState()))
		}
		if req.GetAction() == pickBaseBranch && req.GetBase() == "" {
			if req.Base, err = a.pickBranch(ctx, t, a.findPerson()); err != nil {
				return err
			} else if req.GetBase() == "" {
				return usage("give one of those as --base")
			}
		}
		if t, err = a.recoverTask(ctx, t, req); err != nil {
			return err
		} else if detach {
			return a.showTask(t)
		}
		return a.followTask(ctx, t, true)
	})
}

func (a *app) recoverTask(ctx context.Context, t *launchv1.Task, req *launchv1.RecoverTaskRequest) (*launchv1.Task, error) {
	req.RequestId, req.TaskId, req.Environment = ids.New(), t.GetId(), a.renewedEnvironment(ctx, t.GetId())
	req.Stamp = cmp.Or(req.GetStamp(), t.GetActiveError().GetStamp())
	resp, err := a.launch.RecoverTask(context.WithoutCancel(ctx), req)
	return resp.GetTask(), err
}

// offerActions puts a failure's actions to a person. It returns nil if they take none.
func (a *app) offerActions(ctx context.Context, t *launchv1.Task, person follow.Person) (*launchv1.Task, error) {
	actions := t.GetActiveError().GetRecoveryActions()
	var choices []string
	for _, action := range actions {
		choices = append(choices, view.ActionPurpose(action))
	}
	a.progress.Failure(t)
	i := a.choose(ctx, person, "What now? A number, or Enter to leave it:", choices)
	if i < 0 {
		return nil, nil
	}
	req := &launchv1.RecoverTaskRequest{Action: actions[i]}
	if actions[i] == pickBaseBranch {
		var err error
		if req.Base, err = a.pickBranch(ctx, t, person); req.GetBase() == "" {
			return nil, err
		}
	}
	return a.recoverTask(ctx, t, req)
}

// pickBranch lists the candidates, and returns "" if nobody picks one.
func (a *app) pickBranch(ctx context.Context, t *launchv1.Task, person follow.Person) (string, error) {
	resp, err := a.launch.ListBaseBranches(ctx, &launchv1.ListBaseBranchesRequest{TaskId: t.GetId()})
	if i := a.choose(ctx, person, "Which base? A number or a name:", resp.GetBranches()); err == nil && i >= 0 {
		return resp.GetBranches()[i], nil
	}
	return "", err
}

// choose shows a menu, and returns the index of the answer or -1.
func (a *app) choose(ctx context.Context, person follow.Person, question string, choices []string) int {
	for i, choice := range choices {
		a.progress.Printf("  %d. %s", i+1, choice)
	}
	for person != nil && len(choices) > 0 {
		var line string
		select {
		case line = <-person.Ask(question):
		case <-ctx.Done():
		}
		line = strings.TrimSpace(line)
		if i := slices.Index(choices, line); i >= 0 || line == "" {
			return i
		} else if n, err := strconv.Atoi(line); err == nil && n >= 1 && n <= len(choices) {
			return n - 1
		}
	}
	return -1
}
