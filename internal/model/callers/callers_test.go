package callers

import (
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

func TestAChainGrowsByEachIDOnce(t *testing.T) {
	env := Extend(Extend(nil, "a", ""), "b", "a")
	if got := Of(env); !slices.Equal(got, Chain{"a", "b"}) {
		t.Errorf("got %q", got)
	}
	if got := Extend(environ.Env{"A=1"}, ""); !slices.Equal(got, environ.Env{"A=1"}) {
		t.Errorf("an empty chain made %q", got)
	}
}

func TestWhichLeasesAChainHolds(t *testing.T) {
	const turn, freeze = executorv1.LeaseKind_LEASE_KIND_TURN, executorv1.LeaseKind_LEASE_KIND_FREEZE
	for _, c := range []struct {
		lease string
		kind  executorv1.LeaseKind
		want  bool
	}{
		{"run1", freeze, true},
		{"run2", freeze, false},
		{"task1-7", turn, true},
		{"task10-7", turn, false},
		{"task1-7", freeze, false},
	} {
		if got := (Chain{"task1", "run1"}).Holds(c.lease, c.kind); got != c.want {
			t.Errorf("Holds(%q, %v) = %v", c.lease, c.kind, got)
		}
	}
}
