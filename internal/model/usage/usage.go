// Package usage adds up and words what agents and models have used. Unknown is never zero.
package usage

import (
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Sum returns a new total. Either part may be nil, and with both the total is.
func Sum(a, b *commonv1.Usage) *commonv1.Usage {
	if b == nil {
		return a
	}
	sum := new(commonv1.Usage)
	proto.Merge(sum, a)
	if b.CostUsd != nil {
		sum.CostUsd = new(a.GetCostUsd() + b.GetCostUsd())
	}
	if x, y := a.GetTokens(), b.GetTokens(); y != nil {
		sum.Tokens = &commonv1.Tokens{
			Input:      x.GetInput() + y.GetInput(),
			Output:     x.GetOutput() + y.GetOutput(),
			CacheRead:  x.GetCacheRead() + y.GetCacheRead(),
			CacheWrite: x.GetCacheWrite() + y.GetCacheWrite(),
		}
	}
	sum.TokensIncomplete = a.GetTokensIncomplete() || b.GetTokensIncomplete()
	sum.CostIncomplete = a.GetCostIncomplete() || b.GetCostIncomplete()
	return sum
}

// HasCost reports whether any cost is known.
func HasCost(u *commonv1.Usage) bool { return u != nil && u.CostUsd != nil }

// Dollars returns an amount, which is "$0.00" only if it is zero.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.01 {
		return fmt.Sprintf("$%.4f", max(amount, 0.0001))
	}
	return fmt.Sprintf("$%.2f", amount)
}

// Brief returns a cost for a column: "$0.42", "$0.42+" if more was spent, or "?".
func Brief(u *commonv1.Usage) string {
	switch {
	case !HasCost(u):
		return "?"
	case u.GetCostIncomplete():
		return Dollars(u.GetCostUsd()) + "+"
	}
	return Dollars(u.GetCostUsd())
}

// Describe returns the cost and the tokens in a line.
func Describe(u *commonv1.Usage) string {
	cost, tokens := "cost unknown", "tokens unknown"
	if HasCost(u) {
		cost = atLeast(u.GetCostIncomplete()) + Dollars(u.GetCostUsd())
	}
	if t := u.GetTokens(); t != nil {
		tokens = fmt.Sprintf("%s%s tokens in, %s out", atLeast(u.GetTokensIncomplete()), count(t.GetInput()+t.GetCacheWrite()), count(t.GetOutput()))
		if t.GetCacheRead() > 0 {
			tokens += ", " + count(t.GetCacheRead()) + " from cache"
		}
	}
	return cost + "; " + tokens
}

func atLeast(isIncomplete bool) string {
	if isIncomplete {
		return "at least "
	}
	return ""
}

func count(n int64) string {
	switch {
	case n >= 1e6:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1e6), ".0") + "M"
	case n >= 1e4:
		return fmt.Sprintf("%dk", n/1e3)
	}
	return fmt.Sprint(n)
}

// CheckBudget refuses what is no amount. Zero means that there is no budget.
func CheckBudget(usd float64) error {
	if usd < 0 || math.IsNaN(usd) || math.IsInf(usd, 0) {
		return apierr.Invalid("the budget must be an amount of dollars above 0, such as 5 or 0.50")
	}
	return nil
}

// Left returns what may still be spent of a budget, or 0 if there is no budget. With nothing left, it returns a fault.
func Left(budget float64, spent *commonv1.Usage) (float64, error) {
	switch {
	case budget == 0:
		return 0, nil
	case spent.GetCostUsd() >= budget:
		return 0, ErrOverBudget
	}
	return budget - spent.GetCostUsd(), nil
}

// ErrOverBudget is the fault for work that was stopped, or not begun, for its cost.
var ErrOverBudget = apierr.Fault(apierr.BudgetExceeded, nil, "the budget is spent, so the work was stopped")
