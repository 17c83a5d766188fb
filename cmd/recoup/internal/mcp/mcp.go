// Package mcp offers tasks to agents over the Model Context Protocol. It is a client
// of the API, and has no tool that confirms a fix or answers a question.
package mcp

import (
	"context"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/buildinfo"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Tools are the server's.
type Tools struct {
	Launch     launchv1.LaunchServiceClient
	Workspaces launchv1.TaskWorkspaceServiceClient
	Recovery   recoveryv1.RecoveryServiceClient
	// TaskID, if set, is the whole id of the only task that the tools reach.
	TaskID string
}

// Serve answers on stdio until the client leaves.
func (t Tools) Serve(ctx context.Context) error {
	server := mcp.NewServer(&mcp.Implementation{Name: "recoup", Version: buildinfo.Version()}, nil)
	reads, adds := &mcp.ToolAnnotations{ReadOnlyHint: true}, &mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true}
	if t.TaskID == "" {
		add(server, "list_tasks", "List the latest 100 Recoup tasks.", reads, t.listTasks)
	}
	add(server, "get_task", "Read a Recoup task: its state, sources, gate, failure, recovery runs, and the sources that may be added.", reads, t.getTask)
	add(server, "get_run", "Read a recovery run: its state, the gate's output, and each attempt's diff and review.", reads, t.getRun)
	add(server, "add_workspace_sources",
		"Add repositories or folders beside the task's own, also in the middle of a turn. They can be used at once, at the paths returned. "+
			"Only what the user has allowed can be added; get_task lists that.", adds, t.addSources)
	add(server, "start_recovery",
		"Have a fixer make the task's gate green, in a scratch copy. It begins when the turn under way has ended, so do not wait for it in your own turn. "+
			"Whether its fix is applied is the user's decision.", adds, t.startRecovery)
	return server.Run(ctx, &mcp.StdioTransport{})
}

func add[In, Out any](server *mcp.Server, name, description string, hints *mcp.ToolAnnotations, tool func(context.Context, In) (Out, error)) {
	mcp.AddTool(server, &mcp.Tool{Name: name, Description: description, Annotations: hints},
		func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
			out, err := tool(ctx, in)
			if err != nil {
				err = errors.New(apierr.From(err).Message) // Without gRPC's wrapping.
			}
			return nil, out, err
		})
}

type taskRef struct {
	TaskID string `json:"task_id,omitempty" jsonschema:"the task's id or a unique prefix; leave it out for your own task"`
}

var errNotYours = apierr.New(apierr.Forbidden, "this server is bound to one task, and reaches no other; leave task_id out")

func (t Tools) resolve(ref taskRef) (string, error) {
	switch {
	case t.TaskID == "":
		return ref.TaskID, nil
	case !strings.HasPrefix(t.TaskID, strings.ToLower(ref.TaskID)):
		return "", errNotYours
	}
	return t.TaskID, nil
}
