package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/model/models"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// fixOptions say how a red gate is mended.
type fixOptions struct {
	with, llm, llmURL                  string
	reviewWith, reviewAgent, reviewLLM string
	yes, allowTestEdits                bool
	flaky                              string
	noRecheck, noRehearse              bool
	attempts                           int32
	gateTimeout, fixerTimeout          time.Duration
}

func (o *fixOptions) define(flags *pflag.FlagSet) {
	flags.StringVar(&o.with, "with", "", "fix a red gate with `COMMAND`")
	flags.StringVar(&o.llm, "llm", "", "fix it with the model `NAME[:MODEL]`: "+strings.Join(models.Presets(), ", ")+", one of yours, or any at --llm-url")
	flags.StringVar(&o.llmURL, "llm-url", "", "the `URL` of an OpenAI-compatible API")
	flags.BoolVarP(&o.yes, "yes", "y", false, "apply a fix that passes review without asking")
	flags.BoolVar(&o.allowTestEdits, "allow-test-edits", false, "let a fix that changes tests or the gate pass too")
	flags.StringVar(&o.reviewWith, "review-with", "", "have `COMMAND` review each fix")
	flags.StringVar(&o.reviewAgent, "review-agent", "", "have `AGENT` review each fix")
	flags.StringVar(&o.reviewLLM, "review-llm", "", "have the model `NAME[:MODEL]` review each fix")
	flags.Int32Var(&o.attempts, "attempts", 3, "try at most `N` fixes, 1 to 32")
	flags.StringVar(&o.flaky, "flaky", "pass", "what a gate that is green on a second try does: `pass|fail`")
	flags.BoolVar(&o.noRecheck, "no-recheck", false, "give a red gate no second try")
	flags.BoolVar(&o.noRehearse, "no-rehearse", false, "do not try a fix in the scratch copy before asking")
	flags.DurationVar(&o.gateTimeout, "gate-timeout", commands.DefaultTimeout, "end the gate after this long")
	flags.DurationVar(&o.fixerTimeout, "fixer-timeout", commands.DefaultTimeout, "end the fixer or the reviewer after this long")
}

// atMostOne refuses flags that rule each other out. It takes each name with whether it was given.
func atMostOne(given map[string]bool) error {
	var names []string
	for name, is := range given {
		if is {
			names = append(names, "--"+name)
		}
	}
	if slices.Sort(names); len(names) > 1 {
		return usage("%s do not go together; give one", strings.Join(names, " and "))
	}
	return nil
}

// policy returns the policy. Its fixer is --with or --llm, or else the given agent.
func (o *fixOptions) policy(file *config.File, agent *recoveryv1.AgentWorker) (*recoveryv1.Policy, error) {
	if err := cmp.Or(
		atMostOne(map[string]bool{"with": o.with != "", "llm": o.llm != ""}),
		atMostOne(map[string]bool{"review-with": o.reviewWith != "", "review-agent": o.reviewAgent != "", "review-llm": o.reviewLLM != ""}),
	); err != nil {
		return nil, err
	}
	if o.attempts == 0 { // The API would take it for the default.
		return nil, usage("the number of attempts must be 1 to 32")
	}
	flakyFails := strings.EqualFold(o.flaky, "fail")
	if !flakyFails && !strings.EqualFold(o.flaky, "pass") {
		return nil, usage("--flaky takes pass or fail, not %q", o.flaky)
	}
	var reviewer *recoveryv1.AgentWorker
	if o.reviewAgent != "" {
		reviewer = &recoveryv1.AgentWorker{Agent: file.Agent(o.reviewAgent)}
	}
	return fixpolicy.Complete(&recoveryv1.Policy{
		Fixer: o.worker(file, o.with, o.llm, agent), Reviewer: o.worker(file, o.reviewWith, o.reviewLLM, reviewer),
		MaxAttempts: o.attempts, AutoConfirm: o.yes, AllowTestEdits: o.allowTestEdits,
		FlakyFails: flakyFails, SkipRecheck: o.noRecheck, SkipRehearsal: o.noRehearse,
	})
}

// worker returns the first of the three that is given, or nil.
func (o *fixOptions) worker(file *config.File, command, llm string, agent *recoveryv1.AgentWorker) *recoveryv1.Worker {
	timeout := durationpb.New(o.fixerTimeout)
	switch {
	case command != "":
		return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Command{Command: &commonv1.Command{Line: command, Timeout: timeout}}}
	case llm != "":
		return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Llm{Llm: &recoveryv1.ModelWorker{Model: o.model(file, llm), Timeout: timeout}}}
	case agent != nil:
		agent.Timeout = timeout
		return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Agent{Agent: agent}}
	}
	return nil
}

// model reads NAME[:MODEL]. What names no provider is a model at --llm-url, colons and all.
func (o *fixOptions) model(file *config.File, spec string) *commonv1.Model {
	name, id, _ := strings.Cut(spec, ":")
	m := file.LLM(name)
	switch {
	case m != nil:
	case slices.Contains(models.Presets(), strings.ToLower(name)):
		m = &commonv1.Model{Name: name}
	default:
		m, id = &commonv1.Model{Name: spec}, spec
		if os.Getenv("OPENAI_API_KEY") != "" {
			m.KeyVariable = "OPENAI_API_KEY"
		}
	}
	m.Model = cmp.Or(id, m.GetModel())
	// --llm-url is the fixer's, if there are two models: a key must not go to another's provider.
	if spec == cmp.Or(o.llm, o.reviewLLM) || m.GetName() == id {
		m.BaseUrl = cmp.Or(o.llmURL, m.GetBaseUrl())
	}
	return m
}

func (a *app) warnOfSecrets(gate *commonv1.Command, policy *recoveryv1.Policy) {
	if slices.ContainsFunc([]*commonv1.Command{gate, policy.GetFixer().GetCommand(), policy.GetReviewer().GetCommand()}, func(c *commonv1.Command) bool {
		return commands.Redacted(c, os.Environ()) != commands.Line(c)
	}) {
		a.progress.Notef("A command seems to hold a secret, and commands are stored as typed. Next time export it, and write '$NAME' in single quotes.")
	}
}
