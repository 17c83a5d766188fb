package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/agents"
	"github.com/recoup/recoup/internal/commands"
	"github.com/recoup/recoup/internal/enum"
	"github.com/recoup/recoup/internal/fixpolicy"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// agentOptions choose an agent and what it may do.
type agentOptions struct {
	name, model, level string
	allow              []string
}

func (o *agentOptions) define(flags *pflag.FlagSet) {
	flags.StringVar(&o.name, "agent", "", "`AGENT`: "+strings.Join(agents.Profiles(), ", ")+", a profile of yours, npm:PKG@VERSION or cmd:COMMAND")
	flags.StringVar(&o.model, "model", "", "the agent's `MODEL`")
	flags.StringVar(&o.level, "permissions", "", "`LEVEL`: edits (ask about all else), all or none (default edits)")
	flags.StringArrayVar(&o.allow, "allow", nil, "let the agent run commands that match `PATTERN`, such as 'pnpm *'")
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

// fixOptions say how a red gate is mended.
type fixOptions struct {
	with                      string
	yes, allowTestEdits       bool
	attempts                  int32
	gateTimeout, fixerTimeout time.Duration
}

func (o *fixOptions) define(flags *pflag.FlagSet) {
	flags.StringVar(&o.with, "with", "", "fix a red gate with `COMMAND`, in place of the agent")
	flags.BoolVarP(&o.yes, "yes", "y", false, "apply a fix that passes review without asking")
	flags.BoolVar(&o.allowTestEdits, "allow-test-edits", false, "let --yes also apply a fix that changes tests or the gate")
	flags.Int32Var(&o.attempts, "attempts", 3, "try at most `N` fixes, 1 to 32")
	flags.DurationVar(&o.gateTimeout, "gate-timeout", commands.DefaultTimeout, "end the gate after this long")
	flags.DurationVar(&o.fixerTimeout, "fixer-timeout", commands.DefaultTimeout, "end the fixer after this long")
}

// policy returns the policy. Its fixer is --with, or else the given agent.
func (o *fixOptions) policy(agent *recoveryv1.AgentWorker) (*recoveryv1.Policy, error) {
	if o.attempts == 0 { // The API would take it for the default.
		return nil, usage("the number of attempts must be 1 to 32")
	}
	p := &recoveryv1.Policy{MaxAttempts: o.attempts, AutoConfirm: o.yes, AllowTestEdits: o.allowTestEdits}
	timeout := durationpb.New(o.fixerTimeout)
	if o.with != "" {
		p.Fixer = &recoveryv1.Worker{Kind: &recoveryv1.Worker_Command{Command: &commonv1.Command{Line: o.with, Timeout: timeout}}}
	} else {
		agent.Timeout = timeout
		p.Fixer = &recoveryv1.Worker{Kind: &recoveryv1.Worker_Agent{Agent: agent}}
	}
	return fixpolicy.Complete(p)
}
