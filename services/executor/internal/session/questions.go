package session

import (
	"sync"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/rules"
)

const (
	allow     = commonv1.Answer_ANSWER_ALLOW
	always    = commonv1.Answer_ANSWER_ALWAYS
	deny      = commonv1.Answer_ANSWER_DENY
	withdrawn = commonv1.Answer_ANSWER_UNSPECIFIED
)

// questions are a session's requests that went to a person.
type questions struct {
	rules *rules.Table

	mu   sync.Mutex
	byID map[string]*question
}

type question struct {
	// exact covers the very request, and offer is what the person is shown. Both name the task and its repository.
	exact, offer rules.Rule

	// The fields below may be read once settled is closed.
	settled chan struct{}
	answer  commonv1.Answer
	reason  string
	made    *commonv1.Rule
}

func (q *question) isSettled() bool {
	select {
	case <-q.settled:
		return true
	default:
		return false
	}
}

func (q *questions) open(exact, offer rules.Rule) (string, *question) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byID == nil {
		q.byID = map[string]*question{}
	}
	id := ids.New()
	q.byID[id] = &question{exact: exact, offer: offer, settled: make(chan struct{})}
	return id, q.byID[id]
}

// answer settles a question for a person. Giving the same answer again is no error.
func (q *questions) answer(req *executorv1.AnswerQuestionRequest) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	asked := q.byID[req.GetQuestionId()]
	switch {
	case asked == nil, asked.isSettled() && asked.answer != req.GetAnswer():
		return apierr.New(apierr.Stale, "that question has been answered or withdrawn; look at the task again")
	case asked.isSettled():
		return nil
	case req.GetAnswer() == always:
		rule, err := asked.ruleFor(req.GetScope())
		if err == nil {
			rule, err = q.rules.Add(rule)
		}
		if err != nil {
			return err
		}
		asked.made = rule.Proto()
	}
	asked.answer, asked.reason = req.GetAnswer(), req.GetReason()
	close(asked.settled)
	return nil
}

func (q *question) ruleFor(scope commonv1.RuleScope) (rules.Rule, error) {
	rule := q.offer
	switch scope {
	case commonv1.RuleScope_RULE_SCOPE_REPOSITORY:
		if rule.Repository == "" {
			return rule, apierr.Invalid("the task works in a folder, and has no repository; allow this for the task")
		}
		rule.TaskID = ""
		return rule, nil
	case commonv1.RuleScope_RULE_SCOPE_UNSPECIFIED:
		rule = q.exact
	}
	rule.Repository = ""
	return rule, nil
}

// settle closes a question without a person, and reports whether it has: one may have been first.
func (q *questions) settle(asked *question, answer commonv1.Answer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if asked.isSettled() {
		return false
	}
	asked.answer = answer
	close(asked.settled)
	return true
}

// withdrawAll closes the questions that are open.
func (q *questions) withdrawAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, asked := range q.byID {
		if !asked.isSettled() {
			close(asked.settled)
		}
	}
}
