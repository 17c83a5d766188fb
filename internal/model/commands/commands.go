// Package commands reads the contract's Command and CommandResult.
package commands

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"mvdan.cc/sh/v3/syntax"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const (
	// DefaultTimeout is for a gate, fixer or reviewer that names none.
	DefaultTimeout = 30 * time.Minute
	// MaxTimeout bounds those that do.
	MaxTimeout = 24 * time.Hour

	maxLength = 64 << 10
)

// Check refuses a command that could not run. role names it in the message.
func Check(role string, c *commonv1.Command) error {
	text := c.GetLine() + strings.Join(c.GetArgv(), "")
	switch {
	case strings.TrimSpace(text) == "":
		return apierr.Invalid("the %s is empty; give a command", role)
	case c.GetLine() != "" && len(c.GetArgv()) > 0:
		return apierr.Invalid("the %s has both a line and argv; give one", role)
	case len(text) > maxLength || strings.ContainsRune(text, 0):
		return apierr.Invalid("the %s is over 64 KiB or holds a NUL byte; put it in a script", role)
	}
	// Shells differ in much, but none takes a quote or a bracket that is left open.
	if _, err := syntax.NewParser().Parse(strings.NewReader(c.GetLine()), ""); syntax.IsIncomplete(err) && runtime.GOOS != "windows" {
		return apierr.Invalid("the %s is not a whole command (%v); check its quotes", role, err)
	}
	return CheckTimeout(role, c.GetTimeout())
}

// CheckTimeout refuses a timeout that is negative or past the limit.
func CheckTimeout(role string, d *durationpb.Duration) error {
	if d.AsDuration() < 0 || d.AsDuration() > MaxTimeout {
		return apierr.Invalid("the %s's timeout must be between 0 and 24h", role)
	}
	return nil
}

// Timeout returns d, or the default.
func Timeout(d *durationpb.Duration) time.Duration {
	if d.AsDuration() <= 0 {
		return DefaultTimeout
	}
	return d.AsDuration()
}

// Line returns a command as one would type it.
func Line(c *commonv1.Command) string {
	if c.GetLine() != "" {
		return c.GetLine()
	}
	return Join(c.GetArgv()...)
}

var assignment = regexp.MustCompile(`(\w+)=(?:'([^']*)'|"([^"$]*)"|([^\s;&|'"$]+))`)

// Redactor knows the secrets in env, and those that the command sets for itself,
// as in `DB_PASSWORD=... make test`.
func Redactor(c *commonv1.Command, env []string) *redact.Redactor {
	env = slices.Clone(env)
	for _, m := range assignment.FindAllStringSubmatch(c.GetLine()+strings.Join(c.GetArgv(), " "), -1) {
		env = append(env, m[1]+"="+m[2]+m[3]+m[4])
	}
	return redact.New(env)
}

// Redacted is Line for showing.
func Redacted(c *commonv1.Command, env []string) string { return Redactor(c, env).String(Line(c)) }

// Join quotes words for a shell, where they need it.
func Join(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		quoted, err := syntax.Quote(word, syntax.LangBash)
		if err != nil {
			quoted = strconv.Quote(word)
		}
		words[i] = quoted
	}
	return strings.Join(words, " ")
}

// Passed reports whether a command exited with 0.
func Passed(r *commonv1.CommandResult) bool {
	return r.GetStatus() == commonv1.CommandStatus_COMMAND_STATUS_PASSED
}

// Ending says how a command ended, to follow its name in a sentence.
func Ending(r *commonv1.CommandResult) string {
	switch r.GetStatus() {
	case commonv1.CommandStatus_COMMAND_STATUS_PASSED:
		return "passed"
	case commonv1.CommandStatus_COMMAND_STATUS_KILLED:
		return "was killed"
	case commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT:
		return fmt.Sprintf("timed out after %v", r.GetDuration().AsDuration().Round(time.Second))
	default:
		return fmt.Sprintf("exited with %d", r.GetExitCode())
	}
}
