package durable

import (
	"testing"
	"time"
)

func TestOnlySilenceThatAReplicaHasWitnessedCounts(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		// The other replica is silent from 0 on.
		beats  []time.Duration
		isDead bool
	}{
		"no beat yet":                   {nil, false},
		"steady, and not long enough":   {[]time.Duration{-second, 0, second, 2 * second, 3900 * time.Millisecond}, false},
		"steady":                        {[]time.Duration{0, second, 2 * second, 3 * second, 4100 * time.Millisecond}, true},
		"just after a pause of its own": {[]time.Duration{-4 * second, -2 * second, 0, 9 * second, 10 * second}, false},
		"long after that pause":         {[]time.Duration{0, 9 * second, 11 * second, 13 * second}, true},
		"after the clock was set back":  {[]time.Duration{time.Hour, 0, 2 * second, 4 * second, 5 * second}, true},
	} {
		var s streak
		silentFrom := time.Unix(1e9, 0)
		for _, beat := range c.beats {
			s = s.with(silentFrom.Add(beat))
		}
		since, canJudge := s.deadIfSilentSince()
		if isDead := canJudge && silentFrom.Before(since); isDead != c.isDead {
			t.Errorf("%s: the other is taken for dead: %t", name, isDead)
		}
	}
}
