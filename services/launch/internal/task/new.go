// Package task is the model of a task. It decides and does no I/O.
package task

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/model/keepgoing"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/model/usage"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	maxPrompt  = 1 << 20
	maxAllowed = 256
	maxTitle   = 72
)

// New returns the task that a request asks for, with its defaults filled in, and
// the variables that hold the credentials from its sources' URLs.
func New(id string, req *pb.StartTaskRequest, now time.Time) (t *pb.Task, secrets []string, err error) {
	if err := checkPrompt(req.GetPrompt()); err != nil {
		return nil, nil, err
	}
	t = &pb.Task{Id: id, Title: title(req), CreatedAt: timestamppb.New(now)}
	if t.Spec, err = completeSpec(req.GetSpec(), false); err != nil {
		return nil, nil, err
	}
	if t.Sources, secrets, err = NewSources(req.GetSources()); err != nil {
		return nil, nil, err
	}
	if err := checkHasWorktree(t); err != nil {
		return nil, nil, err
	}
	if err := MarkForLanding(t, t.GetSources()); err != nil {
		return nil, nil, err
	}
	return t, secrets, nil
}

// checkHasWorktree refuses a task that is to land or be merged, and has only linked sources.
func checkHasWorktree(t *pb.Task) error {
	isNoLink := func(s *materializerv1.Source) bool { return !sources.IsLink(s) }
	switch {
	case slices.ContainsFunc(t.GetSources(), isNoLink):
		return nil
	case t.GetSpec().GetLand():
		return apierr.Invalid("only a worktree can land, and the task's sources are all linked; leave out --land")
	case t.GetSpec().GetUntilMerged() != nil:
		return apierr.Invalid("Recoup pushes only from a worktree, and the task's sources are all linked; leave out --until-merged")
	}
	return nil
}

// MarkForLanding has a task that is to land refuse a new source that cannot, before its agent spends a turn there.
func MarkForLanding(t *pb.Task, rows []*materializerv1.Source) error {
	if !t.GetSpec().GetLand() {
		return nil
	}
	for _, source := range rows {
		if sources.IsLink(source) {
			continue
		}
		if err := checkCanLand(source); err != nil {
			return apierr.Invalid("%s", apierr.From(err).Message)
		}
		source.LandsOnBase = true
	}
	return nil
}

func checkPrompt(prompt string) error {
	switch {
	case strings.TrimSpace(prompt) == "":
		return apierr.Invalid("the prompt is empty; say what the agent should do")
	case len(prompt) > maxPrompt:
		return apierr.Invalid("the prompt is over 1 MiB; put the bulk in a file, and ask the agent to read it")
	}
	return nil
}

// title is redacted because it names a directory and a branch.
func title(req *pb.StartTaskRequest) string {
	first, _, _ := strings.Cut(strings.TrimSpace(redact.ForEnvironment(req.GetEnvironment()).String(req.GetPrompt())), "\n")
	return clip.Head(strings.Join(strings.Fields(first), " "), maxTitle)
}

// completeSpec drops the policy of a task that has no use for one yet, unless keepsFixer is set.
func completeSpec(given *pb.TaskSpec, keepsFixer bool) (spec *pb.TaskSpec, err error) {
	spec = &pb.TaskSpec{Recovery: &recoveryv1.Policy{}}
	proto.Merge(spec, given)
	spec.Host = cmp.Or(spec.GetHost(), hostclient.Local)
	if spec.Agent, err = agents.Resolve(spec.GetAgent()); err != nil {
		return nil, err
	}
	if len(spec.GetPermissions().GetAllowedCommands()) > maxAllowed {
		return nil, apierr.Invalid("a task allows at most %d commands; use * to cover more with one", maxAllowed)
	}
	if len(spec.GetTerminalStep()) > 128 {
		return nil, apierr.Invalid("the terminal step's name is over 128 bytes")
	}
	if err := cmp.Or(CheckLabels(spec.GetLabels()), checkSchedule(spec), sources.CheckAllowances(spec.GetAllowedSources())); err != nil {
		return nil, err
	}
	if spec.KeepGoing, err = keepgoing.Complete(spec.GetKeepGoing()); err != nil {
		return nil, err
	}
	if err := usage.CheckBudget(spec.GetBudgetUsd()); err != nil {
		return nil, err
	}
	if spec.GetSpares() < 0 || spec.GetSpares() > sources.MaxSpares {
		return nil, apierr.Invalid("ask for 0 to %d spares", sources.MaxSpares)
	}
	if len(spec.GetAfter()) > maxAfter {
		return nil, apierr.Invalid("a task starts after at most %d others", maxAfter)
	}
	if _, isKnown := pb.RedBase_name[int32(spec.GetRedBase())]; !isKnown {
		return nil, apierr.Invalid("there is no choice %d for a red base; choose fix, accept or stop", spec.GetRedBase())
	}
	if err := checkPublishing(spec); err != nil {
		return nil, err
	}
	hasNothingToFix := spec.GetGate() == nil && !spec.GetLand() && spec.GetUntilMerged() == nil
	if hasNothingToFix && !keepsFixer {
		spec.Recovery = nil
		return spec, nil
	}
	if spec.GetRecovery().GetProposeOnly() {
		return nil, apierr.Invalid("a task's fix must be applied for its gate to be green; leave out propose_only")
	}
	if spec.GetRecovery().GetFixer() == nil {
		spec.Recovery.Fixer = agentAsFixer(spec)
	}
	spec.Recovery.KeepGoing = cmp.Or(spec.GetRecovery().GetKeepGoing(), spec.GetKeepGoing())
	spec.Recovery, err = fixpolicy.Complete(spec.GetRecovery())
	if spec.GetGate() != nil {
		err = cmp.Or(commands.Check("gate", spec.GetGate()), err)
	}
	return spec, err
}

func checkPublishing(spec *pb.TaskSpec) error {
	switch isFollowed := spec.GetUntilMerged() != nil; {
	case (isFollowed || spec.GetDraft()) && !spec.GetPublish():
		return apierr.Invalid("--until-merged and --draft are for the pull request that --push opens; give that too")
	case isFollowed && spec.GetLand():
		return apierr.Invalid("a task lands either here or through its pull request; give --land or --until-merged")
	}
	return CheckUntilMerged(spec.GetUntilMerged())
}
