package session

import (
	"errors"
	"math"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

var errOverBudget = errors.New("it has spent its budget")

// meter makes one turn's usage of what an agent reports.
type meter struct {
	// conversationCost is the latest figure, which agents give for the whole conversation.
	conversationCost float64
	// budget is zero for no limit.
	budget float64
	// report is given each new part of the cost, and the figure that it brings the conversation to.
	report func(part *commonv1.Usage, conversationCost float64)

	turnCost float64
	hasCost  bool
	tokens   *commonv1.Usage
}

func (m *meter) observeCost(cost *acp.Cost) {
	if cost == nil || !strings.EqualFold(cost.Currency, "USD") || cost.Amount < 0 || math.IsInf(cost.Amount, 0) {
		return
	}
	part := cost.Amount - m.conversationCost
	if part < 0 {
		part = cost.Amount // The agent has begun to count anew.
	}
	if part > 0 || !m.hasCost {
		m.report(&commonv1.Usage{CostUsd: &part}, cost.Amount)
	}
	m.conversationCost, m.hasCost = cost.Amount, true
	m.turnCost += part
}

func (m *meter) isOverBudget() bool { return m.budget > 0 && m.turnCost >= m.budget }

// observeReply takes the tokens in the answer to one prompt. reported may be nil.
func (m *meter) observeReply(reported *acp.Usage) {
	m.tokens = usage.Sum(m.tokens, &commonv1.Usage{Tokens: tokensOf(reported), TokensIncomplete: reported == nil})
}

// rest returns what has not been reported yet. An agent that broke off may have spent more than it said.
func (m *meter) rest(brokeOff, countsLastCallOnly bool) *commonv1.Usage {
	return usage.Sum(m.tokens, &commonv1.Usage{TokensIncomplete: countsLastCallOnly, CostIncomplete: !m.hasCost || brokeOff})
}

// tokensOf goes by the total to tell whether an agent's input includes the cache, and its output the thoughts.
func tokensOf(u *acp.Usage) *commonv1.Tokens {
	if u == nil {
		return nil
	}
	tokens := &commonv1.Tokens{Input: u.InputTokens, Output: u.OutputTokens, CacheRead: valueOf(u.CachedReadTokens), CacheWrite: valueOf(u.CachedWriteTokens)}
	cached, thoughts := tokens.GetCacheRead()+tokens.GetCacheWrite(), valueOf(u.ThoughtTokens)
	beyond := u.TotalTokens - u.InputTokens - u.OutputTokens
	if cached <= tokens.GetInput() && (beyond == 0 || beyond == thoughts && beyond != cached) {
		tokens.Input -= cached
	}
	if beyond == thoughts+cached || beyond == thoughts && beyond != cached {
		tokens.Output += thoughts
	}
	return tokens
}

func valueOf(n *int64) int64 {
	if n == nil {
		return 0
	}
	return *n
}
