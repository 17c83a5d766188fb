package monitor

import (
	"context"
	"slices"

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

	Run    *recoveryv1.Run
	Ledger []*recoveryv1.RunEvent
	// Task is nil if the run has none, or it has been removed.
	Task *launchv1.Task
	// MissingNames are the lost variables that the monitor does not have either.
	MissingNames []string
}

func (p *runPage) load(ctx context.Context) (frame, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp, err := range rpc.Messages(p.api.Recovery.WatchRun(ctx, &recoveryv1.WatchRunRequest{RunId: p.id, AfterSequence: p.after})) {
		if err != nil {
			return frame{}, err
		}
		for _, event := range resp.GetEvents() {
			p.after = event.GetSequence()
			if event.GetEntry() != nil {
				p.Ledger = append(p.Ledger, event)
			}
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
	return frame{Template: "run", Title: "Recovery " + ids.Short(p.id), Path: "/runs/" + p.id}, nil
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
