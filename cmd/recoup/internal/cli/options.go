package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// agentOptions choose an agent and what it may do.
type agentOptions struct {
	name, model, level string
	allow              []string
	stall              time.Duration
}

func (o *agentOptions) define(flags *pflag.FlagSet) {
	flags.StringVar(&o.name, "agent", "", "`AGENT`: "+strings.Join(agents.Profiles(), ", ")+", a profile of yours, npm:PKG@VERSION or cmd:COMMAND")
	flags.StringVar(&o.model, "model", "", "the agent's `MODEL`")
	flags.StringVar(&o.level, "permissions", "", "`LEVEL`: edits (ask about all else), all or none (default edits)")
	flags.StringArrayVar(&o.allow, "allow", nil, "let the agent run commands that match `PATTERN`, such as 'pnpm *'")
	flags.DurationVar(&o.stall, "stall-timeout", commands.DefaultTimeout, "fail a turn in which the agent shows no activity for this long")
}

func (o *agentOptions) agent(file *config.File, defaults config.Defaults) (*commonv1.Agent, error) {
	name := cmp.Or(o.name, defaults.Agent)
	if name == "" {
		return nil, usage("choose an agent with --agent (%s), or set `agent` in %s", strings.Join(agents.Profiles(), ", "), config.Path())
	}
	agent := file.Agent(name)
	// The default model belongs to the default agent.
	if defaults.Agent == "" || strings.EqualFold(name, defaults.Agent) {
		agent.Model = cmp.Or(defaults.Model, agent.GetModel())
	}
	agent.Model = cmp.Or(o.model, agent.GetModel())
	agent.StallTimeout = durationpb.New(o.stall)
	return agents.Resolve(agent)
}

func (o *agentOptions) permissions(defaults config.Defaults) (*commonv1.Permissions, error) {
	name := cmp.Or(o.level, defaults.Permissions, "edits")
	level, ok := enum.Parse[commonv1.PermissionLevel](name)
	if !ok {
		return nil, usage("there are no permissions %q; choose edits, all or none", name)
	}
	return &commonv1.Permissions{Level: level, AllowedCommands: slices.Concat(defaults.Allow, o.allow)}, nil
}
