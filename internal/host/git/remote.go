package git

import (
	"context"
	"errors"
	"strings"
	"time"
)

// ErrNoAnswer means that a remote, or a credential helper, did not answer in time.
var ErrNoAnswer = errors.New("git got no answer in time")

// Timeout is how long a call to a remote may take.
type Timeout time.Duration

const (
	// QueryTimeout is for a question. The variable RECOUP_GIT_TIMEOUT changes it.
	QueryTimeout = Timeout(20 * time.Second)
	// TransferTimeout is for a fetch or a push, which should follow a question that was answered.
	TransferTimeout = Timeout(30 * time.Minute)
)

// Remote runs a command that speaks to a remote. Having no terminal is not
// enough: an askpass program or a credential helper can still wait for ever.
func (g Git) Remote(ctx context.Context, timeout Timeout, args ...string) (string, error) {
	limit := time.Duration(timeout)
	if given, err := time.ParseDuration(g.env.Get("RECOUP_GIT_TIMEOUT")); err == nil && given > 0 && timeout == QueryTimeout {
		limit = given
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, entry := range []string{"SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never", "GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=300"} {
		if name, _, _ := strings.Cut(entry, "="); g.env.Get(name) == "" {
			g = g.With(entry)
		}
	}
	out, err := g.Text(limited, args...)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = ErrNoAnswer
	}
	return out, err
}

// WithCredentials has git use, in place of url, the one in a variable, if that
// is set. It is given as a setting in git's own variables, so no file gets it.
func (g Git) WithCredentials(url, variable string) Git {
	secret := g.env.Get(variable)
	if secret == "" {
		return g
	}
	return g.WithSetting("url."+secret+".insteadOf", url)
}
