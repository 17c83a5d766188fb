package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/model/usage"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// The list has every task at work, up to a page of the API, and the latest of the rest.
const (
	maxAtWork = 1000
	maxAtRest = 50
)

var statesAtWork = []launchv1.TaskState{
	launchv1.TaskState_TASK_STATE_QUEUED, launchv1.TaskState_TASK_STATE_LAUNCHING, launchv1.TaskState_TASK_STATE_RUNNING,
	launchv1.TaskState_TASK_STATE_AWAITING_ANSWER, launchv1.TaskState_TASK_STATE_CHECKING,
	launchv1.TaskState_TASK_STATE_RECOVERING, launchv1.TaskState_TASK_STATE_AWAITING_CONFIRMATION, launchv1.TaskState_TASK_STATE_WAITING,
	launchv1.TaskState_TASK_STATE_SYNCING, launchv1.TaskState_TASK_STATE_LANDING,
}

// listPage has tasks, and the runs that no task's row speaks for.
type listPage struct {
	api API

	Waiting, Working, Finished []row
	// IsCut means that there are older ones.
	IsCut bool
}

type row struct {
	ID, Link, Title, Place, Detail string
	Status                         badge
	CreatedAt                      *timestamppb.Timestamp
}

func (p *listPage) load(ctx context.Context) (frame, error) {
	var (
		atWork, failed, rest *launchv1.ListTasksResponse
		open                 *recoveryv1.ListActiveRunsResponse
		ended                *recoveryv1.ListFinishedRunsResponse
	)
	calls, ctx := errgroup.WithContext(ctx)
	list := func(into **launchv1.ListTasksResponse, size int32, states ...launchv1.TaskState) {
		calls.Go(func() (err error) {
			*into, err = p.api.Launch.ListTasks(ctx, &launchv1.ListTasksRequest{PageSize: size, States: states})
			return err
		})
	}
	list(&atWork, maxAtWork, statesAtWork...)
	list(&failed, maxAtRest, launchv1.TaskState_TASK_STATE_FAILED, launchv1.TaskState_TASK_STATE_CREATED)
	list(&rest, maxAtRest, launchv1.TaskState_TASK_STATE_COMPLETED, launchv1.TaskState_TASK_STATE_CANCELLED)
	calls.Go(func() (err error) {
		if open, err = p.api.Recovery.ListActiveRuns(ctx, &recoveryv1.ListActiveRunsRequest{PageSize: maxAtWork}); err == nil {
			ended, err = p.api.Recovery.ListFinishedRuns(ctx, &recoveryv1.ListFinishedRunsRequest{PageSize: maxAtRest})
		}
		return err
	})
	if err := calls.Wait(); err != nil {
		return frame{}, err
	}
	nextPages := atWork.GetNextPageToken() + failed.GetNextPageToken() + rest.GetNextPageToken()
	*p = listPage{api: p.api, IsCut: nextPages != ""}
	tasks := slices.Concat(atWork.GetTasks(), failed.GetTasks(), rest.GetTasks())
	endedWithNoTask := slices.DeleteFunc(ended.GetRuns(), func(r *recoveryv1.RunSummary) bool { return r.GetTaskId() != "" })
	if err := p.fill(tasks, slices.Concat(endedWithNoTask, open.GetRuns())); err != nil {
		return frame{}, err
	}
	f := frame{Template: "list", Title: "Tasks", Path: "/"}
	if len(p.Waiting) > 0 {
		f.Title = fmt.Sprintf("(%d) Tasks", len(p.Waiting))
	}
	return f, nil
}

// fill sorts tasks and runs into the three groups.
func (p *listPage) fill(tasks []*launchv1.Task, runs []*recoveryv1.RunSummary) error {
	// What changed between the calls may be in two answers.
	shown := map[string]bool{}
	for _, t := range tasks {
		if err := attention.Check(t); err != nil {
			return err
		}
		if !shown[t.GetId()] {
			shown[t.GetId()] = true
			shown[t.GetRunId()] = attention.InProgress(t) // Its row speaks for its run.
			p.add(t, taskRow(t))
		}
	}
	for _, r := range runs {
		if err := attention.Check(r); err != nil {
			return err
		}
		if !shown[r.GetAttemptId()] {
			shown[r.GetAttemptId()] = true
			p.add(r, runRow(r))
		}
	}
	for _, rows := range [][]row{p.Waiting, p.Working, p.Finished} {
		slices.SortFunc(rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), b.CreatedAt.AsTime().Compare(a.CreatedAt.AsTime()))
		})
	}
	return nil
}

// rank puts what holds an agent or a freeze before what has failed.
func (r row) rank() int {
	if r.Status.Tone == waiting {
		return 0
	}
	return 1
}

func (p *listPage) add(s attention.Subject, r row) {
	switch {
	case s.GetAttention().GetNeedsPerson():
		p.Waiting = append(p.Waiting, r)
	case attention.InProgress(s):
		p.Working = append(p.Working, r)
	default:
		p.Finished = append(p.Finished, r)
	}
}

func taskRow(t *launchv1.Task) row {
	r := row{ID: t.GetId(), Link: "/tasks/" + t.GetId(), Title: t.GetTitle(), Status: taskBadge(t), CreatedAt: t.GetCreatedAt()}
	var names []string
	for _, s := range t.GetSources() {
		names = append(names, lastName(sources.Place(s)))
	}
	r.Place = strings.Join(names, ", ") + " · " + agentName(t)
	if usage.HasCost(t.GetUsage()) {
		r.Place += " · " + usage.Brief(t.GetUsage())
	}
	r.Detail = t.GetAttention().GetMessage()
	switch {
	case t.GetWait() != nil:
		r.Detail = "It " + view.Waits(t.GetWait()) + "."
	case view.Awaits(t) != "":
		r.Detail = "It " + view.Awaits(t) + "."
	case attention.Offers(t, attention.Confirm):
		r.Link = "/runs/" + t.GetRunId()
	case attention.Offers(t, attention.Answer) && len(t.GetQuestions()) > 0:
		r.Detail = "The agent asks to " + view.Request(t.GetQuestions()[0].GetToolCall(), t.GetWorkspacePath())
	case view.OpenFailure(t) != nil:
		r.Detail = headline(view.OpenFailure(t).GetCategory()) + "."
	case attention.Offers(t, attention.WatchPullRequests):
		r.Detail = "Its pull request " + t.GetFollow().GetMessage() + "."
	}
	return r
}

func runRow(r *recoveryv1.RunSummary) row {
	return row{
		ID:        r.GetAttemptId(),
		Link:      "/runs/" + r.GetAttemptId(),
		Title:     "Recovery in " + cmp.Or(lastName(r.GetDirectory()), "no directory"),
		Place:     r.GetDirectory(),
		Status:    runBadge(r),
		CreatedAt: r.GetCreatedAt(),
	}
}
