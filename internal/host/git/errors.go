package git

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// ExitError is a git command that exited with a code other than 0.
type ExitError struct {
	Args   []string
	Code   int
	Stderr []byte
	// hooksRan is set if Stderr is known to begin with whatever hooks printed.
	hooksRan bool
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("git %s: exit %d: %s", strings.Join(e.Args, " "), e.Code, bytes.TrimSpace(e.Stderr))
}

// ExitCode returns the code that err reports, or -1 if it is no ExitError.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code
	}
	return -1
}

// StderrContains reports whether err is a git command that printed text on its standard error.
func StderrContains(err error, text string) bool {
	exit, ok := errors.AsType[*ExitError](err)
	return ok && bytes.Contains(exit.Stderr, []byte(text))
}

// failureLine matches the start of a line in which git itself reports a failure.
var failureLine = regexp.MustCompile(`(?m)^(fatal|error): `)

// Reason returns the line in which git says why it failed. That is the first of
// its error lines, since the later ones are mostly consequences.
func Reason(err error) string {
	exit, ok := errors.AsType[*ExitError](err)
	if !ok {
		return err.Error()
	}
	stderr := string(exit.Stderr)
	if own := failureLine.FindStringIndex(stderr); exit.hooksRan && own != nil {
		stderr = stderr[own[0]:]
	}
	for line := range strings.Lines(stderr) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "hint:") || strings.HasPrefix(strings.ToLower(line), "warning:") {
			continue
		}
		line = strings.TrimPrefix(line, "fatal: ")
		line = strings.TrimPrefix(line, "error: ")
		return strings.TrimSuffix(line, ".")
	}
	if exit.Code < 0 {
		return "git was killed"
	}
	return fmt.Sprintf("git exited with %d and said nothing", exit.Code)
}

// Fault gives a category to git's own failure, and passes any other error on.
// It is for a cause that the caller has found. Otherwise use Quote.
func Fault(err error, category commonv1.FailureCategory, format string, args ...any) error {
	exit, ok := errors.AsType[*ExitError](err)
	if !ok {
		return err
	}
	// These are the C library's words. By the time one could look, git has freed the space again.
	if StderrContains(err, "No space left on device") || StderrContains(err, "Disk quota exceeded") {
		return apierr.Fault(apierr.DiskFull, exit.Stderr, "the disk is full; free some space")
	}
	return apierr.Fault(category, exit.Stderr, format, args...)
}

// Quote is Fault for a cause that is not known. The message says what failed,
// and git's own words follow it.
func Quote(err error, category commonv1.FailureCategory, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return Fault(err, category, "%s: %s", fmt.Sprintf(format, args...), Reason(err))
}
