package monitor

import (
	"context"
	"net/http"
	"strconv"

	"github.com/recoup/recoup/internal/model/attention"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// reviewPage is a task's changes, to read and to comment on.
type reviewPage struct {
	api API
	id  string

	Task    *launchv1.Task
	Changes changes
	// Work is all of them, also where the page is narrowed to a turn or a file.
	Work changes
}

func (api API) openReview(r *http.Request) page {
	turn, _ := strconv.ParseInt(r.URL.Query().Get("turn"), 10, 32) // What is no number means all turns.
	return &reviewPage{api: api, id: r.PathValue("id"), Changes: changes{Turn: int32(turn), File: r.URL.Query().Get("file")}}
}

func (p *reviewPage) load(ctx context.Context) (frame, error) {
	resp, err := p.api.Launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: p.id})
	if err != nil {
		return frame{}, err
	}
	p.Task = resp.GetTask()
	p.Changes.refresh(ctx, p.api, p.Task)
	if p.Changes.Turn == 0 && p.Changes.File == "" {
		p.Work = p.Changes
	} else {
		p.Work.onlyCounts = true
		p.Work.refresh(ctx, p.api, p.Task)
	}
	f := taskFrame("review", p.Task)
	f.Live += "/changes"
	return f, attention.Check(p.Task)
}

// Failure is nil: its card is on the task's own page.
func (p *reviewPage) Failure() *launchv1.TaskFailure { return nil }

// Picker is empty, so that a base is typed here.
func (p *reviewPage) Picker() picker { return picker{} }

// Turns returns the numbers that the changes can be narrowed to.
func (p *reviewPage) Turns() (turns []int32) {
	for turn := range p.Task.GetTurnNumber() {
		turns = append(turns, turn+1)
	}
	return turns
}
