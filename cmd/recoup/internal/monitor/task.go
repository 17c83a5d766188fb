package monitor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

type taskPage struct {
	api API
	id  string
	// after is the last event that has been read, and from the first that is shown.
	after, from  int64
	overlaps     []*launchv1.Overlap
	conversation conversation

	Task    *launchv1.Task
	Entries []*entry
	// Earlier is where the page would begin with more of the conversation, or 0.
	Earlier     int64
	Runs        []*recoveryv1.RunSummary
	Changes     changes
	Checkpoints checkpoints
	Picker      picker
	// MissingNames are the lost variables that the monitor does not have either.
	MissingNames []string
}

func (api API) openTask(r *http.Request) page {
	from, _ := strconv.ParseInt(r.URL.Query().Get("from"), 10, 64) // What is no number means the latest.
	return &taskPage{api: api, id: r.PathValue("id"), from: from, Changes: changes{onlyCounts: true}}
}

// versionOf changes whenever what was said about a task may have stopped being true.
func versionOf(t *launchv1.Task) string {
	return fmt.Sprint(t.GetState(), t.GetCurrentTurn(), len(t.GetJobs()), len(t.GetQuestions()), len(t.GetRewinds()), t.GetRunId())
}

// taskFrame is for each of a task's pages. Its title says if a person is needed, for a tab that is not in front.
func taskFrame(template string, t *launchv1.Task) frame {
	path := "/tasks/" + t.GetId()
	f := frame{Template: template, Title: t.GetTitle(), Path: path, Live: path, Version: fmt.Sprint(t.GetCurrentTurn(), t.GetState())}
	if t.GetAttention().GetNeedsPerson() {
		f.Title = "(" + taskBadge(t).Label + ") " + f.Title
	}
	return f
}

// Failure is the one card's, or nil.
func (p *taskPage) Failure() *launchv1.TaskFailure { return view.OpenFailure(p.Task) }

// Work is what a commit would take.
func (p *taskPage) Work() changes { return p.Changes }

// Remarks are what the task's state alone would hide.
func (p *taskPage) Remarks() []string { return view.Remarks(p.Task) }

// Command is what gives the task a terminal's variables.
func (p *taskPage) Command() string { return fmt.Sprintf("recoup task watch %.8s", p.id) }

// syncOutcome says how the latest sync or landing stands, if nothing has come after it.
func syncOutcome(t *launchv1.Task) string {
	switch {
	case t.GetStage() != launchv1.Stage_STAGE_SYNC:
		return ""
	case t.GetLastSync().GetLand() != nil && t.GetActiveError() != nil && !attention.InProgress(t):
		return "The task has not landed: " + t.GetActiveError().GetMessage()
	case t.GetLastSync().GetLand() != nil:
		_, outcome := view.LandingOutcome(t)
		return "The task " + outcome
	case attention.InProgress(t):
		return "It is being brought up to date with its base."
	case t.GetLastSyncOutcome() == launchv1.JobOutcome_JOB_OUTCOME_SUCCEEDED:
		return "The sync is done."
	}
	return "The sync did not go through."
}

func (p *taskPage) load(ctx context.Context) (_ frame, err error) {
	if err := p.catchUp(ctx); err != nil {
		return frame{}, err
	}
	if err := attention.Check(p.Task); err != nil {
		return frame{}, err
	}
	if p.Runs, err = view.RunsOf(ctx, p.api.Recovery, p.id); err != nil {
		return frame{}, err
	}
	p.readHost(ctx)
	// The page keeps its beginning from now on, so that nothing goes from under a reader.
	if p.Entries, p.Earlier = p.conversation.since(p.from); p.from == 0 {
		p.from = 1
		if p.Earlier > 0 {
			p.from = p.Entries[0].Sequence
		}
	}
	f := taskFrame("task", p.Task)
	f.Query = url.Values{"from": {fmt.Sprint(p.from)}}
	return f, nil
}

// readHost gets what only the task's host knows. Whatever fails, the page goes without.
func (p *taskPage) readHost(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hostLimit)
	defer cancel()
	if p.Changes.refresh(ctx, p.api, p.Task) {
		if attention.Offers(p.Task, attention.Sync) {
			if resp, _ := p.api.Launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: p.id, Compare: true}); versionOf(resp.GetTask()) == versionOf(p.Task) {
				p.Task, p.overlaps = resp.GetTask(), resp.GetTask().GetOverlaps()
			}
		}
		p.Checkpoints = p.api.readCheckpoints(ctx, p.id)
	}
	p.Task.Overlaps = p.overlaps
	if attention.Offers(p.Task, attention.SupplyEnvironment) {
		resp, _ := p.api.Launch.SupplyEnvironment(ctx, &launchv1.SupplyEnvironmentRequest{TaskId: p.id, Environment: p.api.Environment, ValidateOnly: true})
		p.MissingNames = resp.GetMissingNames()
	}
	failure := p.Task.GetActiveError()
	if slices.Contains(failure.GetRecoveryActions(), launchv1.RecoveryAction_RECOVERY_ACTION_PICK_BASE_BRANCH) && p.Picker.stamp != failure.GetStamp() {
		p.Picker = p.api.readPicker(ctx, p.Task)
	}
}

// catchUp reads the events since the last time, and the task as they leave it.
func (p *taskPage) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp, err := range rpc.Messages(p.api.Launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: p.id, AfterSequence: p.after})) {
		if err != nil {
			return err
		}
		for _, event := range resp.GetEvents() {
			p.conversation.add(event)
			p.after = event.GetSequence()
		}
		if resp.GetTask() != nil {
			p.Task, p.id = resp.GetTask(), resp.GetTask().GetId()
			break
		}
	}
	return nil
}
