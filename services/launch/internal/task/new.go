// Package task is the model of a task. It decides and does no I/O.
package task

import (
	"cmp"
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
	if t.Spec, err = completeSpec(req.GetSpec()); err != nil {
		return nil, nil, err
	}
	t.Sources, secrets, err = NewSources(req.GetSources())
	return t, secrets, err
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

func completeSpec(given *pb.TaskSpec) (spec *pb.TaskSpec, err error) {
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
	if spec.GetGate() == nil {
		spec.Recovery = nil
		return spec, nil
	}
	if spec.GetRecovery().GetProposeOnly() {
		return nil, apierr.Invalid("a task's fix must be applied for its gate to be green; leave out propose_only")
	}
	if spec.GetRecovery().GetFixer() == nil {
		spec.Recovery.Fixer = &recoveryv1.Worker{Kind: &recoveryv1.Worker_Agent{
			Agent: &recoveryv1.AgentWorker{Agent: spec.GetAgent(), Permissions: spec.GetPermissions()},
		}}
	}
	spec.Recovery.KeepGoing = cmp.Or(spec.GetRecovery().GetKeepGoing(), spec.GetKeepGoing())
	spec.Recovery, err = fixpolicy.Complete(spec.GetRecovery())
	return spec, cmp.Or(commands.Check("gate", spec.GetGate()), err)
}
