package commands

import (
	"bytes"
	"regexp"
	"slices"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// noise is what differs between two sightings of one failure.
var noise = regexp.MustCompile(`(?i)` +
	`\x1b\[[0-9;]*[a-z]` + // colours
	`|\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?` +
	`|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?` +
	`|\b(?:\d+(?:\.\d+)? ?(?:ns|µs|us|ms|seconds?|secs?|minutes?|s|m|h))+\b` +
	`|duration_ms:? [\d.]+` +
	`|\b0x[0-9a-f]+` +
	`|\b(?:\d{1,3}(?:\.\d{1,3}){3}|localhost)(?::\d+)?|\[[0-9a-f:]*:[0-9a-f:]+\]:\d+` +
	`|\b(?:pid|goroutine)[ =:]+\d+` +
	`|\[\d+ bytes left out\]` +
	`|(?:/private)?(?:/tmp|/var/tmp|/var/folders|\\Temp)[/\\][^\s:"')]*`)

// WithoutNoise returns a command's output less its colours, times, addresses and temporary paths.
func WithoutNoise(output []byte) []byte { return noise.ReplaceAll(output, nil) }

// FailAlike reports whether two runs of a command ended in the same way, and printed the
// same lines but for noise. Their order is free, since tests often run side by side.
func FailAlike(a, b *commonv1.CommandResult) bool {
	return a.GetStatus() == b.GetStatus() && a.GetExitCode() == b.GetExitCode() && slices.Equal(sortedLines(a), sortedLines(b))
}

func sortedLines(r *commonv1.CommandResult) (lines []string) {
	// Go prints this in place of a time.
	output := bytes.ReplaceAll(WithoutNoise(r.GetOutput()), []byte("(cached)"), nil)
	for line := range bytes.Lines(output) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	slices.Sort(lines)
	return lines
}
