package keepgoing

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// The defaults.
const (
	DefaultRetries = 5
	DefaultMaxWait = 12 * time.Hour
)

const (
	// maxRetries also ends the tries of an agent that makes a little progress each time, and never finishes.
	maxRetries   = 100
	longestWait  = 7 * 24 * time.Hour
	maxFallbacks = 8
)

// Complete returns a copy of a policy with its defaults filled in. Nil stays nil: the work does not keep going.
func Complete(given *commonv1.KeepGoing) (_ *commonv1.KeepGoing, err error) {
	if given == nil {
		return nil, nil
	}
	p := proto.CloneOf(given)
	p.Retries = cmp.Or(p.Retries, new(int32(DefaultRetries)))
	p.MaxWait = cmp.Or(p.GetMaxWait(), durationpb.New(DefaultMaxWait))
	switch wait := p.GetMaxWait().AsDuration(); {
	case p.GetRetries() < 0 || p.GetRetries() > maxRetries:
		return nil, apierr.Invalid("the number of retries must be 0 to %d", maxRetries)
	case wait < 0 || wait > longestWait:
		return nil, apierr.Invalid("the longest wait must be between 0 and 168h")
	case len(p.GetFallbacks()) > maxFallbacks:
		return nil, apierr.Invalid("give at most %d agents to fall back on", maxFallbacks)
	}
	for i, agent := range p.GetFallbacks() {
		if p.Fallbacks[i], err = agents.Resolve(agent); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Fallback returns the agent that has taken over, or nil if none has.
func Fallback(policy *commonv1.KeepGoing, tries *commonv1.Tries) *commonv1.Agent {
	if n := tries.GetAgent(); n > 0 && int(n) <= len(policy.GetFallbacks()) {
		return policy.GetFallbacks()[n-1]
	}
	return nil
}
