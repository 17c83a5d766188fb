package settings

import (
	"context"
	"strings"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// FixRequest is what a person chose for a run in the working directory, with no task.
type FixRequest struct {
	// Agent is the fixer, unless Policy names one.
	Agent     AgentRequest
	Policy    PolicyRequest
	KeepGoing KeepGoingRequest
	// Gate is one line for the shell, or a program and its arguments.
	Gate []string
	// Prompt tells the fixer what the work is meant to do.
	Prompt string
	// Paths are all that the fix may change. By default it is the working directory.
	Paths []string
}

// Fix returns the request that starts a run. The caller adds its id and the environment.
func (r Resolver) Fix(ctx context.Context, req FixRequest) (*recoveryv1.StartRunRequest, error) {
	if err := req.checkFixer(); err != nil {
		return nil, err
	}
	dir, err := Abs(r.Disk, ".")
	if err != nil {
		return nil, err
	}
	defaults := r.Defaults(ctx, dir)
	target := &recoveryv1.Target{Directory: dir, Prompt: strings.ToValidUTF8(req.Prompt, "")}
	if target.Gate, err = req.gate(defaults); err != nil {
		return nil, err
	}
	for _, given := range req.Paths {
		path, err := Abs(r.Disk, given)
		if err != nil {
			return nil, inField(FieldPath, err)
		}
		target.Paths = append(target.Paths, path)
	}

	var agent *recoveryv1.AgentWorker
	if req.Policy.With == "" && req.Policy.LLM == "" {
		if req.Agent.name(defaults) == "" {
			return nil, invalid(FieldAgent, "choose a fixer with --with COMMAND, --agent AGENT or --llm NAME")
		}
		if agent, err = r.File.agentWorker(req.Agent, defaults); err != nil {
			return nil, err
		}
	}
	policy, err := r.File.policy(req.Policy, agent)
	if err != nil {
		return nil, err
	}
	if policy.KeepGoing, err = r.File.keepGoing(req.KeepGoing, defaults, agent.GetAgent()); err != nil {
		return nil, err
	}
	return &recoveryv1.StartRunRequest{Target: target, Policy: policy}, nil
}

// checkFixer refuses choices that rule each other out. A variable or the file never does.
func (req FixRequest) checkFixer() error {
	fixers := map[Field]bool{
		FieldWith:  req.Policy.With != "",
		FieldLLM:   req.Policy.LLM != "",
		FieldAgent: req.Agent.Name != nil,
	}
	if err := atMostOne(fixers); err != nil {
		return err
	}
	if req.Agent.Model != nil && req.Policy.LLM != "" {
		provider, _, _ := strings.Cut(req.Policy.LLM, ":")
		return invalid(FieldModel, "--model is an agent's; write --llm %s:%s", provider, *req.Agent.Model)
	}
	return nil
}

func (req FixRequest) gate(defaults Defaults) (*commonv1.Command, error) {
	gate := new(commonv1.Command)
	switch words := req.Gate; {
	case len(words) == 0:
		gate.Line = commandLine(nil, "RECOUP_GATE", defaults.Gate)
		if gate.GetLine() == "" {
			return nil, invalid(FieldGate, "name the check after --, as in: recoup fix --agent claude -- go test ./...")
		}
	case len(words) == 1:
		gate.Line = words[0]
	case strings.Contains(words[0], "="): // As in: -- CI=1 npm test
		gate.Argv = append([]string{"env"}, words...)
	default:
		gate.Argv = words
	}
	return req.Policy.completeGate(gate)
}
