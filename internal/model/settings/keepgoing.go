package settings

import (
	"cmp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/keepgoing"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// KeepGoingRequest says whether, and how, work gets past an agent's crashes and limits by itself.
type KeepGoingRequest struct {
	// On is true unless given if any field below it is.
	On        *bool
	Retries   *int32
	MaxWait   *time.Duration
	Fallbacks []string
	// ByDefault is what holds if neither the request nor the file says: true for a person, false for a script.
	ByDefault bool
}

// Names is a list in the file, which may be written as its one item.
type Names []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (n *Names) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*n = Names{node.Value}
		return nil
	}
	return node.Decode((*[]string)(n))
}

func (req KeepGoingRequest) isOn(defaults Defaults) bool {
	isImplied := req.Retries != nil || req.MaxWait != nil || len(req.Fallbacks) > 0
	if req.On == nil && isImplied {
		return true
	}
	return *cmp.Or(req.On, defaults.KeepGoing, &req.ByDefault)
}

// keepGoing returns nil for work that does not keep going. first is the agent that the others stand in for, or nil.
func (f *File) keepGoing(req KeepGoingRequest, defaults Defaults, first *commonv1.Agent) (*commonv1.KeepGoing, error) {
	if !req.isOn(defaults) {
		return nil, nil
	}
	policy := &commonv1.KeepGoing{Retries: req.Retries}
	if req.MaxWait != nil {
		policy.MaxWait = durationpb.New(*req.MaxWait)
	}
	names := req.Fallbacks
	if len(names) == 0 {
		names = defaults.Fallback
	}
	seen := map[string]bool{"": true, strings.ToLower(first.GetName()): true}
	for _, name := range names {
		if seen[strings.ToLower(name)] {
			continue
		}
		seen[strings.ToLower(name)] = true
		// Only its profile gives it a model: one that was asked for is the first agent's.
		agent := f.Agent(name)
		agent.StallTimeout = first.GetStallTimeout()
		agent, err := agents.Resolve(agent)
		if err != nil {
			return nil, inField(FieldFallback, err)
		}
		policy.Fallbacks = append(policy.Fallbacks, agent)
	}
	policy, err := keepgoing.Complete(policy)
	return policy, inField(FieldKeepGoing, err)
}
