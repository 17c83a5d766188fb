package settings

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/agents"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// AgentRequest chooses an agent and what it may do.
type AgentRequest struct {
	// Name is a profile, npm:PKG@VERSION or cmd:COMMAND.
	Name  *string
	Model *string
	// Permissions is edits, all or none.
	Permissions *string
	// Allow adds to the file's patterns of commands that the agent may run.
	Allow        []string
	StallTimeout *time.Duration
}

// name is empty if nothing names an agent.
func (req AgentRequest) name(defaults Defaults) string {
	return cmp.Or(text(req.Name, "RECOUP_AGENT"), defaults.Agent)
}

// agentWorker returns the agent with its permissions.
func (f *File) agentWorker(req AgentRequest, defaults Defaults) (*recoveryv1.AgentWorker, error) {
	agent, err := f.resolveAgent(req, defaults)
	if err != nil {
		return nil, err
	}
	levelName := cmp.Or(text(req.Permissions, "RECOUP_PERMISSIONS"), defaults.Permissions, "edits")
	level, ok := enum.Parse[commonv1.PermissionLevel](levelName)
	if !ok {
		return nil, invalid(FieldPermissions, "there are no permissions %q; choose edits, all or none", levelName)
	}
	permissions := &commonv1.Permissions{Level: level, AllowedCommands: slices.Concat(defaults.Allow, req.Allow)}
	return &recoveryv1.AgentWorker{Agent: agent, Permissions: permissions}, nil
}

func (f *File) resolveAgent(req AgentRequest, defaults Defaults) (*commonv1.Agent, error) {
	name := req.name(defaults)
	if name == "" {
		profiles := strings.Join(agents.Profiles(), ", ")
		return nil, invalid(FieldAgent, "choose an agent with --agent (%s), or set `agent` in %s", profiles, Path())
	}
	stall, err := timeout(req.StallTimeout, "RECOUP_STALL_TIMEOUT")
	if err != nil {
		return nil, err
	}
	agent := f.Agent(name)
	// The default model belongs to the default agent.
	if defaults.Agent == "" || strings.EqualFold(name, defaults.Agent) {
		agent.Model = cmp.Or(defaults.Model, agent.GetModel())
	}
	agent.Model = cmp.Or(text(req.Model, "RECOUP_MODEL"), agent.GetModel())
	agent.StallTimeout = durationpb.New(stall)
	agent, err = agents.Resolve(agent)
	return agent, inField(FieldAgent, err)
}
