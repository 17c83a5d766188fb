package api

import (
	"context"
	"slices"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// AnswerTask implements LaunchService.
func (s *Server) AnswerTask(ctx context.Context, req *pb.AnswerTaskRequest) (*pb.AnswerTaskResponse, error) {
	ctx, t, host, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	if req.GetQuestionId() == "" {
		return nil, apierr.Invalid("give the question_id of the question that you have seen")
	}
	_, err = host.Sessions.AnswerQuestion(ctx, &executorv1.AnswerQuestionRequest{
		SessionId:  t.GetId(),
		QuestionId: req.GetQuestionId(),
		Answer:     req.GetAnswer(),
		Scope:      req.GetScope(),
		Reason:     req.GetReason(),
	})
	if err != nil {
		return nil, err
	}
	// Answer only once the task shows it, so that the caller is not asked again.
	t, err = s.Store.Await(ctx, t.GetId(), func(t *pb.Task) bool {
		return !slices.ContainsFunc(t.GetQuestions(), func(q *commonv1.Question) bool { return q.GetId() == req.GetQuestionId() })
	})
	return &pb.AnswerTaskResponse{Task: t}, err
}

// ListHostRules implements LaunchService.
func (s *Server) ListHostRules(ctx context.Context, req *pb.ListHostRulesRequest) (*pb.ListHostRulesResponse, error) {
	host, err := s.hostOf(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	resp, err := host.Sessions.ListRules(ctx, new(executorv1.ListRulesRequest))
	return &pb.ListHostRulesResponse{Rules: resp.GetRules()}, host.Explain(err)
}

// DropHostRule implements LaunchService.
func (s *Server) DropHostRule(ctx context.Context, req *pb.DropHostRuleRequest) (*pb.DropHostRuleResponse, error) {
	host, err := s.hostOf(ctx, req.GetTaskId())
	if err != nil {
		return nil, err
	}
	resp, err := host.Sessions.DropRule(ctx, &executorv1.DropRuleRequest{RuleId: req.GetRuleId()})
	return &pb.DropHostRuleResponse{Rule: resp.GetRule()}, host.Explain(err)
}

// hostOf returns a task's host, or with no task the local one.
func (s *Server) hostOf(ctx context.Context, taskID string) (*hostclient.Host, error) {
	if taskID == "" {
		return s.Hosts.Dial(hostclient.Local)
	}
	_, _, host, err := s.find(ctx, taskID)
	return host, err
}
