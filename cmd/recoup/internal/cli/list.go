package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) listCommand() *cobra.Command {
	var labels, states []string
	req := &launchv1.ListTasksRequest{Compare: true}
	cmd := &cobra.Command{Use: "list", Short: "List tasks, and first those that need you", Args: cobra.NoArgs}
	watch := cmd.Flags().BoolP("watch", "w", false, "keep the list up to date, until Ctrl-C")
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
		if *watch {
			return a.watchTasks(ctx, req)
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
				a.progress.Notef("Lines and bases are as of %s or later. `recoup task show ID` checks one now.", at)
			}
		}
		if resp.GetNextPageToken() != "" {
			a.progress.Notef("There are older ones; raise --limit, or narrow the list with --state or --label.")
		}
	})
}

// watchTasks redraws the list at a terminal. Elsewhere it prints it anew when a task has moved on.
func (a *app) watchTasks(ctx context.Context, req *launchv1.ListTasksRequest) error {
	if a.json || req.GetRemoved() {
		return usage("--watch goes with neither --json nor --removed; programs can follow the API's WatchEvents")
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	defer a.out.KeepDrawn()
	var tasks []*launchv1.Task
	for tick, isFirst := time.Tick(time.Second), true; ; isFirst = false {
		resp, err := a.launch.ListTasks(ctx, req)
		footer := "Ctrl-C leaves."
		switch {
		case rpc.Transient(err) && !isFirst:
			resp, footer = &launchv1.ListTasksResponse{Tasks: tasks}, "The server does not answer, so this may be old. Ctrl-C leaves."
		case err != nil:
			return err
		}
		if a.out.IsScreen() {
			a.out.DrawTasks(resp.GetTasks(), footer)
		} else if isFirst || !slices.EqualFunc(tasks, resp.GetTasks(), standAlike) {
			a.out.Tasks(resp.GetTasks())
			a.out.Printf("")
		}
		tasks = resp.GetTasks()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
	}
}

func standAlike(a, b *launchv1.Task) bool {
	return a.GetId() == b.GetId() && a.GetState() == b.GetState() && view.Why(a) == view.Why(b) && view.BaseInBrief(a) == view.BaseInBrief(b)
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
