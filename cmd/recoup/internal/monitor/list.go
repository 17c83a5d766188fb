package monitor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/model/attention"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	// tasksAtOnce is the API's largest page, and the list reads at most maxTasks.
	tasksAtOnce, maxTasks = 1000, 5000
	finishedAtOnce        = 50
)

// listPage has tasks, and the runs that no task's row speaks for.
type listPage struct {
	api API
	// Search, Repository and Number are what the person has asked for. Number counts the pages of finished ones from 1.
	Search, Repository string
	Number             int

	Waiting, Working, Ready, Finished []row
	Repositories                      []string
	// AllFinished counts those of every page.
	AllFinished int
	// HasAny is set if there is a task or a run at all, and IsCut if there are more than were read.
	HasAny, IsCut bool
}

func (api API) openList(r *http.Request) page {
	query := r.URL.Query()
	number, _ := strconv.Atoi(query.Get("page")) // What is no number means the first.
	return &listPage{api: api, Search: query.Get("q"), Repository: query.Get("repo"), Number: max(number, 1)}
}

func (p *listPage) load(ctx context.Context) (frame, error) {
	*p = listPage{api: p.api, Search: p.Search, Repository: p.Repository, Number: p.Number}
	var (
		tasks []*launchv1.Task
		open  *recoveryv1.ListActiveRunsResponse
		ended *recoveryv1.ListFinishedRunsResponse
	)
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) {
		tasks, err = p.readTasks(ctx)
		return err
	})
	calls.Go(func() (err error) {
		if open, err = p.api.Recovery.ListActiveRuns(ctx, &recoveryv1.ListActiveRunsRequest{PageSize: tasksAtOnce}); err == nil {
			ended, err = p.api.Recovery.ListFinishedRuns(ctx, &recoveryv1.ListFinishedRunsRequest{PageSize: finishedAtOnce})
		}
		return err
	})
	if err := calls.Wait(); err != nil {
		return frame{}, err
	}
	endedWithNoTask := slices.DeleteFunc(ended.GetRuns(), func(r *recoveryv1.RunSummary) bool { return r.GetTaskId() != "" })
	if err := p.fill(tasks, slices.Concat(endedWithNoTask, open.GetRuns())); err != nil {
		return frame{}, err
	}
	f := frame{Template: "list", Title: "Tasks", Live: "/", Version: fmt.Sprint(len(p.Ready))}
	if len(p.Waiting) > 0 {
		f.Title = fmt.Sprintf("(%d) Tasks", len(p.Waiting))
	}
	return f, nil
}

func (p *listPage) readTasks(ctx context.Context) (tasks []*launchv1.Task, _ error) {
	// Git is not kept at work for a list: each task is compared with its base when its turn ends.
	for req := (&launchv1.ListTasksRequest{PageSize: tasksAtOnce}); ; {
		resp, err := p.api.Launch.ListTasks(ctx, req)
		tasks, req.PageToken = append(tasks, resp.GetTasks()...), resp.GetNextPageToken()
		if req.GetPageToken() == "" || len(tasks) >= maxTasks {
			p.IsCut = req.GetPageToken() != ""
			return tasks, err
		}
	}
}

// fill sorts tasks and runs into the groups.
func (p *listPage) fill(tasks []*launchv1.Task, runs []*recoveryv1.RunSummary) error {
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
	for _, rows := range [][]row{p.Waiting, p.Working, p.Ready, p.Finished} {
		slices.SortStableFunc(rows, func(a, b row) int {
			return cmp.Or(cmp.Compare(a.rank(), b.rank()), b.At.AsTime().Compare(a.At.AsTime()))
		})
	}
	slices.Sort(p.Repositories)
	p.Repositories, p.AllFinished = slices.Compact(p.Repositories), len(p.Finished)
	first := min((min(max(p.Number, 1), maxTasks)-1)*finishedAtOnce, len(p.Finished))
	p.Finished = p.Finished[first:min(first+finishedAtOnce, len(p.Finished))]
	return nil
}

func (p *listPage) add(s attention.Subject, r row) {
	p.HasAny, p.Repositories = true, append(p.Repositories, r.repositories...)
	isMissing := func(word string) bool { return !strings.Contains(r.searched, word) }
	switch {
	case p.Repository != "" && !slices.Contains(r.repositories, p.Repository):
	case slices.ContainsFunc(strings.Fields(strings.ToLower(p.Search)), isMissing):
	case s.GetAttention().GetNeedsPerson(), r.Status.Tone == waiting:
		p.Waiting = append(p.Waiting, r)
	case attention.InProgress(s), attention.Offers(s, attention.WatchPullRequests):
		p.Working = append(p.Working, r)
	case slices.Contains(s.GetAttention().GetSuggestedActions(), attention.Land):
		p.Ready = append(p.Ready, r)
	default:
		p.Finished = append(p.Finished, r)
	}
}

// Link returns the address of a page so many after this one, or "" if there is no such page.
func (p *listPage) Link(after int) string {
	number := p.Number + after
	if number < 1 || after > 0 && p.Number*finishedAtOnce >= p.AllFinished {
		return ""
	}
	return "/?" + url.Values{"q": {p.Search}, "repo": {p.Repository}, "page": {strconv.Itoa(number)}}.Encode() + "#finished"
}
