package follow

import (
	"context"
	"fmt"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	allow  = commonv1.Answer_ANSWER_ALLOW
	always = commonv1.Answer_ANSWER_ALWAYS
	deny   = commonv1.Answer_ANSWER_DENY
)

var answers = map[string]commonv1.Answer{
	"y": allow, "yes": allow, "allow": allow,
	"a": always, "always": always,
	"n": deny, "no": deny, "deny": deny,
}

// ParseAnswer reads words such as "yes", or "no, use printf". More words after a yes
// make it no answer, since they could be a condition that nobody would pass on.
func ParseAnswer(line string) (_ *launchv1.AnswerTaskRequest, isAnswer bool) {
	line = strings.TrimSpace(line)
	word, reason := line, ""
	if i := strings.IndexAny(line, " \t\n,:;.!"); i >= 0 {
		word, reason = line[:i], strings.TrimSpace(line[i+1:])
	}
	answer, isKnown := answers[strings.ToLower(word)]
	return &launchv1.AnswerTaskRequest{Answer: answer, Reason: reason}, isKnown && (reason == "" || answer == deny)
}

func (s *task) permission(question *commonv1.Question) *decision {
	offer, verb := question.GetOffer(), "do"
	if question.GetToolCall().GetCommand() != "" {
		verb = "run"
	}
	choices, rule := "[y]es, [a]lways, [n]o and why", fmt.Sprintf("Always: allow %s in this task.", view.Covered(offer, question.GetToolCall()))
	if offer.GetRepository() != "" {
		choices = "[y]es, [a]lways, [r]epo, [n]o and why"
		rule += fmt.Sprintf(" Repo: in every task of %s.", view.RepositoryName(offer.GetRepository()))
	}
	return &decision{
		id: question.GetId(),
		introduce: func() {
			s.View.Question(question)
			s.View.Notef("  %s", rule)
		},
		question: "Allow it to " + verb + " this? " + choices + ":",
		decide: func(ctx context.Context, line string) error {
			req, isAnswer := ParseAnswer(line)
			switch word := strings.ToLower(strings.TrimSpace(line)); {
			case (word == "r" || word == "repo") && offer.GetRepository() != "":
				req.Answer, req.Scope = always, commonv1.RuleScope_RULE_SCOPE_REPOSITORY
			case !isAnswer:
				return errUnclear
			case req.GetAnswer() == always && offer != nil:
				req.Scope = commonv1.RuleScope_RULE_SCOPE_TASK
			}
			req.TaskId, req.QuestionId = s.id, question.GetId()
			_, err := s.Launch.AnswerTask(ctx, req)
			return err
		},
	}
}
