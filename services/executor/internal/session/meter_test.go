package session

import (
	"slices"
	"testing"

	"github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestACumulativeCostIsCountedOnce(t *testing.T) {
	var parts []float64
	m := meter{conversationCost: 2, budget: 1.5, report: func(u *commonv1.Usage, _ float64) { parts = append(parts, u.GetCostUsd()) }}
	for _, cost := range []*acp.Cost{nil, {Amount: 3, Currency: "USD"}, {Amount: 3, Currency: "USD"}, {Amount: 9, Currency: "EUR"}} {
		m.observeCost(cost)
	}
	wasOver := m.isOverBudget()
	m.observeCost(&acp.Cost{Amount: 0.5, Currency: "USD"})
	if !slices.Equal(parts, []float64{1, 0.5}) || wasOver || !m.isOverBudget() {
		t.Errorf("it reported %v, and was over its budget: %v, then %v", parts, wasOver, m.isOverBudget())
	}
}

func TestTokensDoNotOverlap(t *testing.T) {
	want := &commonv1.Tokens{Input: 100, Output: 30, CacheRead: 900}
	for name, reported := range map[string]*acp.Usage{
		"the cache apart":          {InputTokens: 100, OutputTokens: 30, CachedReadTokens: new(int64(900)), TotalTokens: 1030},
		"the cache within":         {InputTokens: 1000, OutputTokens: 30, CachedReadTokens: new(int64(900)), TotalTokens: 1030},
		"thoughts within":          {InputTokens: 100, OutputTokens: 30, ThoughtTokens: new(int64(10)), CachedReadTokens: new(int64(900)), TotalTokens: 1030},
		"thoughts apart":           {InputTokens: 100, OutputTokens: 20, ThoughtTokens: new(int64(10)), CachedReadTokens: new(int64(900)), TotalTokens: 1030},
		"only the thoughts beyond": {InputTokens: 1000, OutputTokens: 20, ThoughtTokens: new(int64(10)), CachedReadTokens: new(int64(900)), TotalTokens: 1030},
	} {
		if got := tokensOf(reported); !proto.Equal(got, want) {
			t.Errorf("with %s: %v", name, got)
		}
	}
}
