package plan

import "time"

// TidyFor is how long Recoup goes on trying to clean up on a host that does not answer.
// A host keeps the journal of a patch for as long.
const TidyFor = 14 * 24 * time.Hour

const longestTidyPause = 30 * time.Second

// TidyPause returns how long to wait after a number of tries at a host have failed.
func TidyPause(failedTries int32) time.Duration {
	return min(time.Second<<min(max(failedTries-1, 0), 5), longestTidyPause)
}
