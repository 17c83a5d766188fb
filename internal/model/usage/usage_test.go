package usage

import (
	"testing"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestUnknownIsNeverZero(t *testing.T) {
	paid := &commonv1.Usage{CostUsd: new(0.25), Tokens: &commonv1.Tokens{Input: 12000, Output: 30, CacheRead: 2_500_000}}
	silent := &commonv1.Usage{CostIncomplete: true, TokensIncomplete: true}
	for _, c := range []struct {
		usage        *commonv1.Usage
		brief, whole string
	}{
		{Sum(nil, nil), "?", "cost unknown; tokens unknown"},
		{Sum(nil, silent), "?", "cost unknown; tokens unknown"},
		{Sum(paid, paid), "$0.50", "$0.50; 24k tokens in, 60 out, 5M from cache"},
		{Sum(silent, paid), "$0.25+", "at least $0.25; at least 12k tokens in, 30 out, 2.5M from cache"},
		{&commonv1.Usage{CostUsd: new(0.00001)}, "$0.0001", "$0.0001; tokens unknown"},
		{&commonv1.Usage{CostUsd: new(0.0)}, "$0.00", "$0.00; tokens unknown"},
	} {
		if brief, whole := Brief(c.usage), Describe(c.usage); brief != c.brief || whole != c.whole {
			t.Errorf("%v reads %q and %q", c.usage, brief, whole)
		}
	}
	if paid.GetCostUsd() != 0.25 {
		t.Errorf("a sum has changed its part to %v", paid)
	}
}
