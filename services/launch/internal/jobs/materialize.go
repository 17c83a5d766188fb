package jobs

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/agents"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// materialize makes or reconciles the workspace, while a turn's agent installs and starts.
func materialize(ctx context.Context, s *step) error {
	if err := s.reachHost(ctx); err != nil {
		return err
	}
	op, record, err := s.operation(ctx, "materialize")
	if err != nil {
		return err
	}
	req := &materializerv1.MaterializeRequest{Operation: op, Owner: task.Owner(s.task)}
	if task.IsTurn(s.job) && task.SyncOf(s.job) == nil {
		agent := task.Agent(s.task)
		if _, err := s.host.Sessions.PrepareAgent(ctx, &executorv1.PrepareAgentRequest{Operation: renamed(op, "prepare_agent"), Agent: agent}); err != nil {
			return err
		}
		worksAtTop := s.task.GetSources()[0].GetDirectory() == ""
		req.ReportFirstFiles = agents.Has(agent, agents.StartsEarly) && worksAtTop && s.task.GetRootPath() == ""
	}
	if req.Sources, err = transfer.Out(ctx, s.host, s.task.GetSources(), s.operation); err != nil {
		return err
	}
	workspace, err := hostclient.Follow(ctx, s.host.Materializer.Materialize, req, func(ctx context.Context, p *hostv1.Progress) error {
		isFirstFiles := func(a *commonv1.Activity) bool { return a.GetFirstFiles() != nil }
		if i := slices.IndexFunc(p.GetActivities(), isFirstFiles); i >= 0 {
			s.startAgentEarly(ctx, renamed(op, "start_agent"), p.GetActivities()[i].GetFirstFiles())
			p.Activities = slices.DeleteFunc(p.GetActivities(), isFirstFiles)
		}
		return record(ctx, p)
	})
	// A spare's agent has read the files as they were. After a failure they are gone.
	if workspace.GetSpareChanged() || err != nil && s.task.GetFromSpare() && s.task.GetRootPath() == "" {
		err = cmp.Or(err, s.closeSession(ctx))
	}
	if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) { tx.Materialized(workspace) })
}

// renamed names other work of the same hold.
func renamed(op *hostv1.Operation, name string) *hostv1.Operation {
	other := proto.CloneOf(op)
	other.Name = name
	return other
}

func (s *step) startAgentEarly(ctx context.Context, op *hostv1.Operation, files *commonv1.FirstFiles) {
	session := &executorv1.Session{Id: s.taskID, Agent: task.Agent(s.task), Directory: files.GetDirectory(), GitConfig: files.GetGitConfig()}
	// Ignore the error: opening the session then starts the agent.
	_, _ = s.host.Sessions.StartAgentEarly(ctx, &executorv1.StartAgentEarlyRequest{Operation: op, Session: session})
}

// reachHost gets the task its ports, which is the first thing that a host holds of a task's.
func (s *step) reachHost(ctx context.Context) error {
	if s.task.GetFirstPort() != 0 {
		return nil
	}
	resp, err := s.host.Sessions.ReservePorts(ctx, &executorv1.ReservePortsRequest{SessionId: s.taskID})
	if status.Code(err) == codes.Unimplemented { // The host is of an earlier release.
		return s.change(ctx, task.JobTx.ReachedHost)
	} else if err != nil {
		return err
	}
	return s.change(ctx, func(tx task.JobTx) {
		tx.ReachedHost()
		tx.GotPorts(resp.GetFirstPort())
	})
}
