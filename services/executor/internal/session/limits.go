package session

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const limitsVersion = 1

// limits is what the host knows of usage limits, so that one task spares the others a request.
type limits struct {
	path string

	mu sync.Mutex
	// ends has each limit's reset time, by login.
	ends map[string]time.Time
}

func openLimits(path string) *limits {
	ends, _ := atomicfile.Load[map[string]time.Time](path, limitsVersion) // Without it, each limit costs one more request.
	if ends == nil {
		ends = map[string]time.Time{}
	}
	return &limits{path: path, ends: ends}
}

// choosesLogin matches the variables, besides secrets, that decide whose account an agent uses.
var choosesLogin = regexp.MustCompile(`^(HOME|XDG_(CONFIG|DATA)_HOME|MODEL_PROVIDER|\w+_KEY|(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|AWS|AZURE)_\w+)=`)

// loginOf is equal for work that shares an agent, a model and an account. Where in doubt it
// differs, which costs only a request. It is too short to confirm a guess at a secret.
func loginOf(agent *commonv1.Agent, env environ.Env) string {
	env = agents.Environment(agent, env).Exported()
	facts := redact.Values(env)
	for _, entry := range env {
		if choosesLogin.MatchString(entry) {
			facts = append(facts, entry)
		}
	}
	slices.Sort(facts)
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", programOf(agent), agent.GetModel(), facts)))
}

// programOf is equal for agents that can load each other's conversations. It is a digest, since a command may hold a secret.
func programOf(agent *commonv1.Agent) string {
	name, _ := agents.ParsePackage(agent.GetNpmPackage()) // A command has none.
	return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Appendf(nil, "%q %q", name.Name, agent.GetCommandLine())))
}

// check returns a fault if a login is known to be at its limit.
func (l *limits) check(login string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := l.ends[login]
	if !end.After(time.Now()) {
		return nil
	}
	err := apierr.Fault(apierr.AgentRateLimited, nil,
		"the agent is known to be at a usage limit, which resets at %s, so nothing was sent to it", end.Local().Format(resetLayout))
	return apierr.Amend(err, func(f *commonv1.Fault) { f.ResetsAt, f.PromptUnsent = timestamppb.New(end), true })
}

// learn takes note of how a turn has ended.
func (l *limits) learn(login string, turnErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, isKnown := l.ends[login]
	switch {
	case turnErr == nil && isKnown:
		delete(l.ends, login)
	case turnErr == nil:
		return
	case apierr.FaultOf(turnErr).GetCategory() == apierr.AgentRateLimited && apierr.FaultOf(turnErr).GetResetsAt() != nil:
		l.ends[login] = apierr.FaultOf(turnErr).GetResetsAt().AsTime()
	default:
		return
	}
	maps.DeleteFunc(l.ends, func(_ string, end time.Time) bool { return end.Before(time.Now()) })
	_ = atomicfile.Save(l.path, limitsVersion, l.ends) // It is still known until the host restarts.
}
