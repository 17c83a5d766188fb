package session

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/agent"
	"github.com/recoup/recoup/services/executor/internal/diagnose"
)

const resetLayout = "15:04 MST on Mon 2 Jan"

// startFault says why an agent did not start, once it has been stopped.
func (s *session) startFault(a *agent.Agent, err error) error {
	if missing, ok := errors.AsType[*agent.NoSuchChoiceError](err); ok {
		return choiceFault(missing)
	}
	// An agent has sent its model nothing yet, so only its account can be refused.
	// Any other error may come from a damaged install, whatever its words.
	if failure := diagnose.Error(err, s.agentNow()); accountRefused(failure) {
		return s.providerFault(a, failure)
	}
	return apierr.Fault(apierr.RuntimeStartup, a.Stderr(), "the agent did not start: %s", agent.Explain(err))
}

func choiceFault(missing *agent.NoSuchChoiceError) error {
	category := apierr.Generic
	if missing.Noun == string(acp.SessionConfigOptionCategoryModel) {
		category = apierr.ModelUnavailable
	}
	var all []byte
	if len(missing.Error()) > 400 { // The message would be cut short.
		all = []byte(strings.Join(missing.Choices, "\n"))
	}
	return apierr.Fault(category, all, "%v", missing)
}

// accountRefused reports whether the provider turned the account away, and so
// did not look at the request.
func accountRefused(failure *diagnose.Failure) bool {
	switch failure.Category {
	case apierr.AgentAuthRequired, apierr.AgentRateLimited, apierr.AgentNoCredit:
		return true
	}
	return false
}

// turnFault says why a turn failed and how to go on, once the agent has been
// stopped. atOnce is set if a new conversation failed before any tool call.
func (s *session) turnFault(a *agent.Agent, failure *diagnose.Failure, unattended, atOnce bool) error {
	var cause, advice string
	switch failure.Category {
	case apierr.TurnFailed:
		return apierr.Fault(apierr.TurnFailed, a.Stderr(), "the agent failed during its turn: %s", failure.Said)
	case apierr.ContextFull:
		cause = "the conversation no longer fits the model's context"
		advice = "a retry or a prompt goes on in a new session, which is given the task and the end of the conversation"
		if atOnce {
			cause = "the model's context is too small for the prompt, even in a new session"
			advice = "send a shorter one, or start again with a model that takes more; " +
				"a retry gives a new session only the two ends of a long prompt"
		}
	case apierr.ModelUnavailable:
		cause = "the agent's provider does not offer its model"
		advice = "start again with another --model"
	case apierr.ReplyCutOff:
		cause = "the agent's reply was cut off at a limit, so its work may be unfinished"
		advice = "a retry asks it to go on"
	case apierr.ReplyBlocked:
		cause = "the model refused the prompt, or its provider blocked the reply"
		advice = "reword it and send that with `recoup task prompt`; it goes to a new session, which is not told the blocked one"
	default:
		return s.providerFault(a, failure)
	}
	if unattended { // Nobody can send a fixer or a reviewer another prompt.
		advice = "choose another agent or model for the fix, or mend it by hand"
	}
	return apierr.Fault(failure.Category, []byte(failure.Said), "%s; %s", cause, advice)
}

// providerFault is for a provider that refused the agent, or could not be reached.
// The agent's own words are the details, so that they never crowd out the advice.
func (s *session) providerFault(a *agent.Agent, failure *diagnose.Failure) error {
	var message string
	switch failure.Category {
	case apierr.AgentAuthRequired:
		message = "the agent needs a login. " + s.loginHint(a)
	case apierr.AgentRateLimited:
		message = "the agent has reached a usage limit, and did not say when it resets; retry later"
		if !failure.ResetsAt.IsZero() {
			when := failure.ResetsAt.In(s.agentNow().Location()).Format(resetLayout)
			message = fmt.Sprintf("the agent has reached a usage limit, which resets at %s; retry after that", when)
		}
	case apierr.AgentNoCredit:
		message = "the agent's account has no credit, and waiting will not help; add some or use another key, and retry"
	case apierr.AgentOverloaded:
		message = "the agent's provider is overloaded, or had a server error; retry in a few minutes"
	case apierr.ConnectionLost:
		message = "the agent could not reach its provider, or the connection broke; check the network and any proxy, and retry"
	}
	err := apierr.Fault(failure.Category, []byte(failure.Said), "%s", message)
	if failure.ResetsAt.IsZero() {
		return err
	}
	return apierr.Amend(err, func(f *commonv1.Fault) { f.ResetsAt = timestamppb.New(failure.ResetsAt) })
}

func (s *session) loginHint(a *agent.Agent) string {
	if hint := s.profile.GetLoginHint(); hint != "" {
		return hint
	}
	if methods := a.LoginMethods(); len(methods) > 0 {
		return "It offers: " + strings.Join(methods, "; ") + "."
	}
	return "Log in with the agent's own command, or set its API key."
}

// agentNow returns the time in the agent's zone, which its TZ may set apart from the host's.
func (s *session) agentNow() time.Time {
	name := strings.TrimPrefix(s.env.Load().Get("TZ"), ":")
	zone, err := time.LoadLocation(name)
	if name == "" || err != nil {
		return time.Now()
	}
	return time.Now().In(zone)
}
