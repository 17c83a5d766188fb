package cli

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/keepgoing"
	"github.com/recoup/recoup/internal/model/models"
	"github.com/recoup/recoup/internal/model/settings"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Each function here defines a group of flags, and returns one that reads the group
// into its part of a request once the command line has been parsed.

// ifGiven returns nil for a flag that was not typed, so that the settings fill it in.
func ifGiven[T any](flags *pflag.FlagSet, name string, value *T) *T {
	if !flags.Changed(name) {
		return nil
	}
	return value
}

const gateUsage = "run `COMMAND` after each turn; exit 0 is green"

func agentUsage() string {
	return "`AGENT`: " + strings.Join(agents.Profiles(), ", ") + ", a profile of yours, npm:PKG@VERSION or cmd:COMMAND"
}

func agentFlags(flags *pflag.FlagSet) (read func() settings.AgentRequest) {
	name := flags.String("agent", "", agentUsage())
	model := flags.String("model", "", "the agent's `MODEL`")
	level := flags.String("permissions", "", "`LEVEL`: edits (ask about all else), all or none (default edits)")
	allow := flags.StringArray("allow", nil, "let the agent run commands that match `PATTERN`, such as 'pnpm *'")
	stall := flags.Duration("stall-timeout", commands.DefaultTimeout, "fail a turn in which the agent shows no activity for this long")
	return func() settings.AgentRequest {
		return settings.AgentRequest{
			Name:         ifGiven(flags, "agent", name),
			Model:        ifGiven(flags, "model", model),
			Permissions:  ifGiven(flags, "permissions", level),
			Allow:        *allow,
			StallTimeout: ifGiven(flags, "stall-timeout", stall),
		}
	}
}

func policyFlags(flags *pflag.FlagSet) (read func() (settings.PolicyRequest, error)) {
	var req settings.PolicyRequest
	presets := strings.Join(models.Presets(), ", ")
	flags.StringVar(&req.With, "with", "", "fix a red gate with `COMMAND`")
	flags.StringVar(&req.LLM, "llm", "", "fix it with the model `NAME[:MODEL]`: "+presets+", one of yours, or any at --llm-url")
	llmURL := flags.String("llm-url", "", "the `URL` of an OpenAI-compatible API")
	flags.BoolVarP(&req.AutoConfirm, "yes", "y", false, "apply a fix that passes review without asking")
	flags.BoolVar(&req.AllowTestEdits, "allow-test-edits", false, "let a fix that changes tests or the gate pass too")
	flags.StringVar(&req.ReviewWith, "review-with", "", "have `COMMAND` review each fix")
	flags.StringVar(&req.ReviewAgent, "review-agent", "", "have `AGENT` review each fix")
	flags.StringVar(&req.ReviewLLM, "review-llm", "", "have the model `NAME[:MODEL]` review each fix")
	attempts := flags.Int32("attempts", settings.DefaultAttempts, "try at most `N` fixes, 1 to 32")
	flaky := flags.String("flaky", "pass", "what a gate that is green on a second try does: `pass|fail`")
	flags.BoolVar(&req.SkipRecheck, "no-recheck", false, "give a red gate no second try")
	flags.BoolVar(&req.SkipRehearsal, "no-rehearse", false, "do not try a fix in the scratch copy before asking")
	gateTimeout := flags.Duration("gate-timeout", commands.DefaultTimeout, "end the gate after this long")
	fixerTimeout := flags.Duration("fixer-timeout", commands.DefaultTimeout, "end the fixer or the reviewer after this long")
	return func() (settings.PolicyRequest, error) {
		req.LLMURL = ifGiven(flags, "llm-url", llmURL)
		req.Attempts = ifGiven(flags, "attempts", attempts)
		req.GateTimeout = ifGiven(flags, "gate-timeout", gateTimeout)
		req.FixerTimeout = ifGiven(flags, "fixer-timeout", fixerTimeout)
		req.FlakyFails = strings.EqualFold(*flaky, "fail")
		if !req.FlakyFails && !strings.EqualFold(*flaky, "pass") {
			return req, usage("--flaky takes pass or fail, not %q", *flaky)
		}
		return req, nil
	}
}

func keepGoingFlags(flags *pflag.FlagSet) (read func() settings.KeepGoingRequest) {
	on := flags.Bool("keep-going", false, "wait for usage limits, and try again after crashes (the default at a terminal)")
	off := flags.Bool("no-keep-going", false, "fail at the first limit or crash")
	retries := flags.Int32("retries", keepgoing.DefaultRetries, "give up after `N` retries in a row with no progress")
	maxWait := flags.Duration("max-wait", keepgoing.DefaultMaxWait, "fail at once if a usage limit lasts longer than this")
	fallbacks := flags.StringArray("fallback", nil, "at a limit, with no credit or out of retries, have `AGENT` take over; give it again for more")
	return func() settings.KeepGoingRequest {
		req := settings.KeepGoingRequest{
			On:        ifGiven(flags, "keep-going", on),
			Retries:   ifGiven(flags, "retries", retries),
			MaxWait:   ifGiven(flags, "max-wait", maxWait),
			Fallbacks: *fallbacks,
			// A script that is run at a terminal still takes the result from stdout.
			ByDefault: isTerminal(os.Stdout) && isTerminal(os.Stderr),
		}
		if *off {
			req.On = new(false)
		}
		return req
	}
}

func sourceFlags(flags *pflag.FlagSet) (read func() (settings.SourcesRequest, error)) {
	var req settings.SourcesRequest
	flags.StringArrayVar(&req.Repositories, "repo", nil, "work on the repository at `PATH|URL[#BASE]`; with no BASE, from its default branch")
	flags.StringArrayVar(&req.Folders, "folder", nil, "link the folder at `PATH`; changes there are made to your own files")
	modeName := flags.String("mode", "worktree", "give each repository a worktree, or link your checkout as it is: `worktree|local`")
	flags.StringVar(&req.Branch, "branch", "", "work on the branch `NAME`, going on from the remote's if it has one")
	flags.StringVar(&req.PullRequest, "pr", "", "work on the pull request at `URL`, in the first repository")
	setup := flags.String("setup", "", "run `COMMAND` in each fresh worktree")
	flags.BoolVar(&req.StrictBase, "strict-base", false, "fail if the base is gone, and do not take the default branch")
	return func() (settings.SourcesRequest, error) {
		mode, ok := enum.Parse[materializerv1.SourceMode](*modeName)
		if !ok {
			return req, usage("there is no mode %q; choose worktree or local", *modeName)
		}
		req.Mode = mode
		req.Setup = ifGiven(flags, "setup", setup)
		return req, nil
	}
}

const hostUsage = "work on `HOST`: ssh://[USER@]HOST[:PORT], docker://CONTAINER, or a name from the settings"

func taskFlags(flags *pflag.FlagSet) (read func() (settings.TaskRequest, error)) {
	var req settings.TaskRequest
	readAgent := agentFlags(flags)
	readSources := sourceFlags(flags)
	dir := flags.String("dir", "", "have the agent and the gate work in the folder `PATH` of the first source, such as one package of a monorepo")
	flags.StringArrayVar(&req.AllowedSources, "allow-source", nil, "let the agent add the folder or the repositories at `PATH|URL`; in a URL, * is one name")
	gate := flags.String("gate", "", gateUsage)
	readPolicy := policyFlags(flags)
	readKeepGoing := keepGoingFlags(flags)
	flags.StringVar(&req.Budget, "budget", "", "stop the task once it has cost `USD` dollars, fixers included")
	host := flags.String("host", "", hostUsage)
	flags.StringArrayVar(&req.Labels, "label", nil, "label the task `KEY=VALUE`, to list it by")
	flags.StringVar(&req.Deadline, "deadline", "", "stop the task at `TIME`: 30m from now, or 2030-01-31T17:00:00Z")
	retention := flags.String("retention", "", "remove the task after `DURATION` at rest, such as 72h, unless that would lose work")
	flags.BoolVar(&req.Publish, "push", false, "when the gate is green, commit, push and open a pull request")
	flags.BoolVar(&req.Draft, "draft", false, "with --push, open the pull request as a draft")
	flags.BoolVar(&req.UntilMerged, "until-merged", false, "with --push, "+untilMergedUsage)
	flags.BoolVar(&req.Land, "land", false, "when the gate is green, land the task on its base branch")
	flags.StringArrayVar(&req.After, "after", nil, "start from the result of the task `ID`, once it has completed or landed; give it again for more")
	redBase := flags.String("red-base", "", "if the gate is red on the base too: `fix|accept|stop` (default fix)")
	spare := flags.Bool("spare", false, "keep the next task ready, with its worktree set up and its agent started; --spare=false ends that")
	flags.BoolVar(&req.Automatic, "auto", false, "for bots: do not start if the pull requests for this work have all ended")
	return func() (_ settings.TaskRequest, err error) {
		req.Agent = readAgent()
		req.KeepGoing = readKeepGoing()
		req.Directory = ifGiven(flags, "dir", dir)
		req.Gate = ifGiven(flags, "gate", gate)
		req.RedBase = ifGiven(flags, "red-base", redBase)
		req.Spare = ifGiven(flags, "spare", spare)
		req.Host = ifGiven(flags, "host", host)
		req.Retention = ifGiven(flags, "retention", retention)
		if req.Sources, err = readSources(); err != nil {
			return req, err
		}
		req.Policy, err = readPolicy()
		return req, err
	}
}

func absolute(path string) (string, error) { return settings.Abs(local.Disk{}, path) }
