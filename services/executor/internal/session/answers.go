package session

import (
	"context"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

const maxReason = 16 << 10

// AnswerQuestion implements SessionService.
func (s *Server) AnswerQuestion(_ context.Context, req *executorv1.AnswerQuestionRequest) (*executorv1.AnswerQuestionResponse, error) {
	if err := checkAnswer(req); err != nil {
		return nil, err
	}
	se, err := s.session(req.GetSessionId())
	if err != nil {
		return nil, err
	}
	return &executorv1.AnswerQuestionResponse{}, se.questions.answer(req)
}

func checkAnswer(req *executorv1.AnswerQuestionRequest) error {
	_, isAnswer := commonv1.Answer_name[int32(req.GetAnswer())]
	_, isScope := commonv1.RuleScope_name[int32(req.GetScope())]
	switch {
	case !isAnswer || req.GetAnswer() == withdrawn:
		return apierr.Invalid("the answer must be allow, always or deny")
	case !isScope || req.GetScope() != commonv1.RuleScope_RULE_SCOPE_UNSPECIFIED && req.GetAnswer() != always:
		return apierr.Invalid("a rule is for the task or the repository, and only the answer always makes one")
	case req.GetReason() != "" && req.GetAnswer() != deny:
		return apierr.Invalid("only a refusal takes a reason; to say more to the agent, send it a prompt")
	case len(req.GetReason()) > maxReason:
		return apierr.Invalid("the reason is over 16 KiB; refuse with a short one, and send the rest as a prompt")
	}
	return nil
}

// ListRules implements SessionService.
func (s *Server) ListRules(context.Context, *executorv1.ListRulesRequest) (*executorv1.ListRulesResponse, error) {
	resp := new(executorv1.ListRulesResponse)
	for _, rule := range s.rules.All() {
		resp.Rules = append(resp.Rules, rule.Proto())
	}
	return resp, nil
}

// DropRule implements SessionService.
func (s *Server) DropRule(_ context.Context, req *executorv1.DropRuleRequest) (*executorv1.DropRuleResponse, error) {
	rule, err := s.rules.Drop(req.GetRuleId())
	return &executorv1.DropRuleResponse{Rule: rule.Proto()}, err
}
