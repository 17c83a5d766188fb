package durable

import "time"

// longestGap is the longest time between two beats of one streak.
const longestGap = deadAfter / 2

// streak is a replica's latest run of steady beats, by the database's clock. Its zero value has none.
type streak struct{ first, last time.Time }

// with returns the streak after another beat.
func (s streak) with(beat time.Time) streak {
	if gap := beat.Sub(s.last); gap < 0 || gap > longestGap {
		return streak{first: beat, last: beat}
	}
	return streak{first: s.first, last: beat}
}

func (s streak) length() time.Duration { return s.last.Sub(s.first) }

// deadIfSilentSince counts only silence during which this replica itself has been beating.
// Whatever held it up, such as a slow database or a paused machine, may have held the others up too.
func (s streak) deadIfSilentSince() (since time.Time, canJudge bool) {
	return s.last.Add(-deadAfter), s.length() >= deadAfter
}
