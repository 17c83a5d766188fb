package settings

import (
	"context"
	"strings"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// UpdateRequest is what a person wants changed in a task. What is nil or empty stays, whatever the settings now say.
type UpdateRequest struct {
	// An empty Gate takes it away, and an empty With makes the agent the fixer.
	Gate, Agent, Model, Permissions, With *string
	Allow                                 []string
	// These are as in PolicyRequest.
	LLM    string
	LLMURL *string
}

// Update returns the request that changes a task. The caller adds its id.
func (r Resolver) Update(ctx context.Context, t *launchv1.Task, asked UpdateRequest) (*launchv1.UpdateTaskRequest, error) {
	req := &launchv1.UpdateTaskRequest{TaskId: t.GetId(), Model: asked.Model}
	for _, pattern := range asked.Allow {
		if strings.TrimSpace(pattern) == "" {
			req.DropAllowedCommands = true
		} else {
			req.AllowedCommands = append(req.AllowedCommands, pattern)
		}
	}
	if asked.Gate != nil {
		req.Gate = &commonv1.Command{Line: strings.TrimSpace(*asked.Gate)}
	}
	if asked.Agent != nil {
		if *asked.Agent == "" {
			return nil, invalid(FieldAgent, "the agent is empty; name one, or leave --agent out")
		}
		// RECOUP_MODEL is for the agent that the user usually has.
		chosen := AgentRequest{Name: asked.Agent, Model: new("")}
		var err error
		if req.Agent, err = r.File.resolveAgent(chosen, r.Defaults(ctx, sources.Place(t.GetSources()[0]))); err != nil {
			return nil, err
		}
		req.Agent.StallTimeout = nil
	}
	if asked.Permissions != nil {
		var isKnown bool
		if req.PermissionLevel, isKnown = enum.Parse[commonv1.PermissionLevel](*asked.Permissions); !isKnown {
			return nil, invalid(FieldPermissions, "there are no permissions %q; choose edits, all or none", *asked.Permissions)
		}
	}
	policy := PolicyRequest{LLM: asked.LLM, LLMURL: asked.LLMURL}
	if asked.With != nil {
		policy.With, req.Fixer = strings.TrimSpace(*asked.With), new(recoveryv1.Worker)
	}
	if policy.namesWorker() {
		req.Fixer = r.File.worker(policy, policy.With, policy.LLM, nil)
	}
	return req, nil
}
