package plan

import (
	"math"
	"testing"
	"time"
)

func TestStepAtWaitsUntilItsTime(t *testing.T) {
	due := time.Unix(1e9, 0)
	if got := StepAt("step", due, due.Add(-time.Nanosecond)); got != (Plan[string]{Kind: Wait}) {
		t.Errorf("before its time, the plan is %v", got)
	}
	if got := StepAt("step", due, due); got != Step("step") {
		t.Errorf("at its time, the plan is %v", got)
	}
}

func TestTidyPauseDoublesUpToALimit(t *testing.T) {
	for tries, want := range map[int32]time.Duration{0: 1, 1: 1, 2: 2, 5: 16, 6: 30, math.MaxInt32: 30} {
		if got := TidyPause(tries); got != want*time.Second {
			t.Errorf("after %d tries the pause is %v", tries, got)
		}
	}
}
