package monitor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

type runPage struct {
	api API
	id  string
	// after is the last event that has been read.
	after int64
	// work is what has happened on the host in each attempt, by its number.
	work    map[int32]*conversation
	attempt int32

	Run    *recoveryv1.Run
	Ledger []*recoveryv1.RunEvent
	// Task is nil if the run has none, or it has been removed.
	Task *launchv1.Task
	// MissingNames are the lost variables that the monitor does not have either.
	MissingNames []string
}

func (api API) openRun(r *http.Request) page {
	return &runPage{api: api, id: r.PathValue("id"), work: map[int32]*conversation{}}
}

func (p *runPage) add(event *recoveryv1.RunEvent) {
	p.after = event.GetSequence()
	if e := event.GetEntry(); e != nil {
		p.Ledger = append(p.Ledger, event)
		if work := p.work[p.attempt]; work != nil {
			work.closeCalls()
		}
		// What is printed after the fixer has ended is a gate's, and is shown with its result.
		if p.attempt = 0; e.GetTransition() == recoveryv1.Transition_TRANSITION_ATTEMPT_STARTED {
			p.attempt, p.work[e.GetAttempt()] = e.GetAttempt(), new(conversation)
		}
	} else if work := p.work[p.attempt]; work != nil {
		work.addActivity(event.GetSequence(), event.GetActivity())
	}
}

// FixerSaid returns the end of what an attempt's fixer has printed and done.
func (p *runPage) FixerSaid(attempt int32) (entries []*entry) {
	if work := p.work[attempt]; work != nil {
		entries, _ = work.since(0)
	}
	return entries
}

// InPhase returns how long ago the run's latest step was.
func (p *runPage) InPhase() time.Duration {
	since := p.Run.GetCreatedAt()
	if len(p.Ledger) > 0 {
		since = p.Ledger[len(p.Ledger)-1].GetOccurredAt()
	}
	return time.Since(since.AsTime()).Truncate(time.Second)
}

// Command is what gives the run a terminal's variables.
func (p *runPage) Command() string { return "recoup recovery watch " + ids.Short(p.id) }

func (p *runPage) load(ctx context.Context) (frame, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp, err := range rpc.Messages(p.api.Recovery.WatchRun(ctx, &recoveryv1.WatchRunRequest{RunId: p.id, AfterSequence: p.after})) {
		if err != nil {
			return frame{}, err
		}
		for _, event := range resp.GetEvents() {
			p.add(event)
		}
		if resp.GetRun() != nil {
			p.Run, p.id = resp.GetRun(), resp.GetRun().GetAttemptId()
			break
		}
	}
	if err := attention.Check(p.Run); err != nil {
		return frame{}, err
	}
	if p.Task == nil && p.Run.GetTaskId() != "" {
		resp, _ := p.api.Launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: p.Run.GetTaskId()}) // It is only for a link.
		p.Task = resp.GetTask()
	}
	if attention.Offers(p.Run, attention.SupplyEnvironment) {
		// Ignore the error: a caller who may only read cannot supply any.
		resp, _ := p.api.Recovery.SupplyEnvironment(ctx, &recoveryv1.SupplyEnvironmentRequest{RunId: p.id, Environment: p.api.Environment, ValidateOnly: true})
		p.MissingNames = resp.GetMissingNames()
	}
	f := frame{Template: "run", Title: "Recovery " + ids.Short(p.id), Path: "/runs/" + p.id, Live: "/runs/" + p.id, Version: fmt.Sprint(p.Run.GetState(), len(p.Run.GetAttempts()))}
	if p.Run.GetAttention().GetNeedsPerson() {
		f.Title = "(" + runBadge(p.Run).Label + ") " + f.Title
	}
	return f, nil
}

// Waiting returns the attempt that waits for a person, or nil.
func (p *runPage) Waiting() *recoveryv1.Attempt {
	if !attention.Offers(p.Run, attention.Confirm) {
		return nil
	}
	return view.Latest(p.Run)
}

// Attempts returns the latest first.
func (p *runPage) Attempts() []*recoveryv1.Attempt {
	attempts := slices.Clone(p.Run.GetAttempts())
	slices.Reverse(attempts)
	return attempts
}

// Gate returns the result that the run set out from, or nil.
func (p *runPage) Gate() *commonv1.CommandResult { return view.RedGate(p.Run) }

// Timeline returns the eight phases.
func (p *runPage) Timeline() []phase { return timeline(p.Run, p.Ledger) }
