package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/settings"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) listCommand() *cobra.Command {
	var labels, states []string
	req := &launchv1.ListTasksRequest{Compare: true}
	cmd := &cobra.Command{Use: "list", Short: "List tasks, newest first", Args: cobra.NoArgs}
	cmd.Flags().Int32Var(&req.PageSize, "limit", 100, "list at most `N`, up to 1000")
	cmd.Flags().StringArrayVar(&labels, "label", nil, "only tasks that have the label `KEY=VALUE`")
	cmd.Flags().StringSliceVar(&states, "state", nil, "only tasks in one of the states `STATE,...`")
	cmd.Flags().BoolVar(&req.Removed, "removed", false, "list removed tasks that can be restored, in place of the others")
	return a.client(cmd, func(ctx context.Context, _ []string) (err error) {
		if req.GetPageSize() < 1 || req.GetPageSize() > 1000 {
			return usage("--limit must be 1 to 1000")
		}
		if req.Labels, err = settings.ParseLabels(labels); err != nil {
			return err
		}
		if req.States, err = parseStates(states); err != nil {
			return err
		}
		return a.listTasks(ctx, req)
	})
}

func (a *app) listTasks(ctx context.Context, req *launchv1.ListTasksRequest) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	resp, err := a.launch.ListTasks(ctx, req)
	if err != nil {
		return err
	}
	// An older server takes no notice of the flag.
	resp.Tasks = slices.DeleteFunc(resp.GetTasks(), func(t *launchv1.Task) bool { return t.GetRemoved() != req.GetRemoved() })
	return a.result(resp, func() {
		switch isEmpty := len(resp.GetTasks()) == 0; {
		case isEmpty && len(req.GetLabels())+len(req.GetStates()) > 0:
			a.progress.Printf("No task matches.")
		case isEmpty && req.GetRemoved():
			a.progress.Printf("There is no removed task that can be restored.")
		case isEmpty:
			a.progress.Printf("There are no tasks yet. Start one with `recoup run`.")
		case req.GetRemoved():
			a.out.RemovedTasks(resp.GetTasks())
		default:
			a.out.Tasks(resp.GetTasks())
			if at := view.OldestCheck(resp.GetTasks()...); at != "" {
				a.progress.Notef("BASE is as of %s or later. `recoup task show ID` checks it now.", at)
			}
		}
		if resp.GetNextPageToken() != "" {
			a.progress.Notef("There are older ones; raise --limit, or narrow the list with --state or --label.")
		}
	})
}

func parseStates(given []string) (states []launchv1.TaskState, _ error) {
	for _, name := range given {
		state, ok := enum.Parse[launchv1.TaskState](name)
		if !ok {
			known := strings.Join(enum.Names[launchv1.TaskState](), ", ")
			return nil, usage("there is no state %q; choose from %s", name, known)
		}
		states = append(states, state)
	}
	return states, nil
}
