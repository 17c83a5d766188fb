package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/models"
	"github.com/recoup/recoup/internal/model/settings"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	noFiles = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	// completionPatience is how long a shell is kept waiting.
	completionPatience = 5 * time.Second
)

// fromServer completes with what a call gives. If that fails it offers nothing, since a shell has no place for an error.
func (a *app) fromServer(list func(context.Context, *cobra.Command) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		if fromVariables(cmd) != nil || a.connect(ctx) != nil {
			return nil, noFiles
		}
		return slices.DeleteFunc(list(ctx, cmd), func(c cobra.Completion) bool {
			value, _, _ := strings.Cut(c, "\t")
			return !strings.HasPrefix(value, typed) || slices.Contains(given, value)
		}), noFiles
	}
}

func described(id, description string) cobra.Completion {
	return cobra.CompletionWithDesc(ids.Short(id), strings.Join(strings.Fields(view.Clean(description)), " "))
}

func (a *app) taskIDs(ctx context.Context, cmd *cobra.Command) (all []cobra.Completion) {
	resp, _ := a.launch.ListTasks(ctx, &launchv1.ListTasksRequest{Removed: cmd.Name() == "restore"})
	for _, t := range resp.GetTasks() {
		all = append(all, described(t.GetId(), t.GetTitle()))
	}
	return all
}

func (a *app) runIDs(ctx context.Context, cmd *cobra.Command) (all []cobra.Completion) {
	open, _ := a.recovery.ListActiveRuns(ctx, new(recoveryv1.ListActiveRunsRequest))
	runs := open.GetRuns()
	if slices.Contains([]string{"show", "undo", "ledger"}, cmd.Name()) {
		ended, _ := a.recovery.ListFinishedRuns(ctx, new(recoveryv1.ListFinishedRunsRequest))
		runs = append(runs, ended.GetRuns()...)
	}
	for _, r := range runs {
		all = append(all, described(r.GetAttemptId(), enum.Name(r.GetState())+" in "+r.GetDirectory()))
	}
	return all
}

func (a *app) ruleIDs(ctx context.Context, cmd *cobra.Command) (all []cobra.Completion) {
	task, _ := cmd.Flags().GetString("task")
	resp, _ := a.launch.ListHostRules(ctx, &launchv1.ListHostRulesRequest{TaskId: task})
	for _, rule := range resp.GetRules() {
		all = append(all, described(rule.GetId(), strings.Join(rule.GetPatterns(), ", ")+rule.GetRequest()))
	}
	return all
}

// completeTasks offers ids where one may stand, and after that what next offers, which may be nil.
func (a *app) completeTasks(takesSeveral bool, next cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch {
		case next != nil && (len(given) > 0 || taskHere() != ""):
			return next(cmd, given, typed)
		case len(given) == 0 || takesSeveral:
			return a.fromServer(a.taskIDs)(cmd, given, typed)
		}
		return nil, noFiles
	}
}

// oneOf offers some words, until one of them has been given.
func oneOf(words ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if slices.ContainsFunc(given, func(arg string) bool { return slices.Contains(words, arg) }) {
			return nil, noFiles
		}
		return words, noFiles
	}
}

func anyFile(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// fromSettings offers some names, and those that the user's file adds.
func fromSettings(builtIn []string, own func(*settings.File) []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		file, err := settings.Load()
		if err != nil {
			return builtIn, noFiles
		}
		return slices.Concat(builtIn, own(file)), noFiles
	}
}

// completeFlags has the values of flags completed, in every command that has them.
func (a *app) completeFlags(root *cobra.Command) {
	agentNames := fromSettings(agents.Profiles(), func(f *settings.File) []string { return slices.Sorted(maps.Keys(f.Agents)) })
	modelNames := fromSettings(models.Presets(), func(f *settings.File) []string { return slices.Sorted(maps.Keys(f.LLMs)) })
	fixed := func(words ...string) cobra.CompletionFunc { return cobra.FixedCompletions(words, noFiles) }
	byName := map[string]cobra.CompletionFunc{
		"agent": agentNames, "review-agent": agentNames, "fallback": agentNames,
		"llm": modelNames, "review-llm": modelNames,
		"after": a.fromServer(a.taskIDs), "task": a.fromServer(a.taskIDs),
		"host":        fromSettings(nil, func(f *settings.File) []string { return slices.Sorted(maps.Keys(f.Hosts)) }),
		"state":       fixed(enum.Names[launchv1.TaskState]()...),
		"permissions": fixed("edits", "all", "none"),
		"mode":        fixed("worktree", "local"),
		"red-base":    fixed("fix", "accept", "stop"),
		"flaky":       fixed("pass", "fail"),
		"for":         fixed("task", "repo"),
	}
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if complete := byName[flag.Name]; complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only for a flag that is not there, or has one.
			}
		})
		for _, child := range cmd.Commands() {
			walk(child)
		}
	}
	walk(root)
}
