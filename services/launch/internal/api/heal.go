package api

import (
	"cmp"
	"context"

	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// StartTaskRecovery implements LaunchService.
func (s *Server) StartTaskRecovery(ctx context.Context, req *pb.StartTaskRecoveryRequest) (*pb.StartTaskRecoveryResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	if t.GetSpec().GetGate() == nil || t.GetGatePath() == "" {
		return nil, apierr.New(apierr.WrongState, "the task has no gate or no workspace, so there is nothing to make green; `recoup fix` heals any check")
	}
	if t.GetStage() == pb.Stage_STAGE_SYNC && !task.AtRest(t) && t.GetRunId() == "" {
		return nil, apierr.New(apierr.WorkspaceBusy, "the task is amid a sync, which runs the gate and heals it by itself; watch the task")
	}
	open, err := s.Recovery.ListActiveRuns(ctx, &recoveryv1.ListActiveRunsRequest{TaskId: t.GetId()})
	if err != nil {
		return nil, err
	} else if len(open.GetRuns()) > 0 {
		return &pb.StartTaskRecoveryResponse{RunId: open.GetRuns()[0].GetAttemptId(), Existing: true}, nil
	}
	run, err := s.Jobs.RunRequest(ctx, t)
	if err != nil {
		return nil, err
	}
	summary, err := host.Redact(ctx, t.GetEnvironmentId(), req.GetSummary())
	if err != nil {
		return nil, host.Explain(err)
	}
	// Nobody has seen the gate red, so the run must look, under its freeze.
	run.RequestId, run.Policy.SkipRecheck = req.GetRequestId(), false
	run.Failure = &recoveryv1.Failure{FailureClass: recoveryv1.FailureClass_FAILURE_CLASS_GATE_FAIL, Summary: cmp.Or(summary, "a caller reported the gate red")}
	ctx = context.WithoutCancel(ctx)
	started, err := s.Recovery.StartRun(ctx, run)
	if err != nil {
		return nil, err
	}
	id := started.GetRun().GetAttemptId()
	_, err = s.Store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.ExpectRun(t.GetCurrentTurn(), id) })
	return &pb.StartTaskRecoveryResponse{RunId: id, Existing: started.GetExisting()}, err
}
