package main

import (
	"context"
	"encoding/json"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type mcpServer struct {
	Name, Command string
	Args          []string
}

// useTool asks permission as Claude does, and replies with the tool's answer.
func (a *agent) useTool(name, arguments string) {
	server, ctx := a.servers[0], context.Background()
	if !a.permitted(object{"title": "mcp__" + server.Name + "__" + name, "kind": "other"}) {
		return
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "testagent"}, nil).Connect(ctx, &mcp.CommandTransport{Command: exec.Command(server.Command, server.Args...)}, nil)
	must(err)
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	must(err)
	a.say(result.Content[0].(*mcp.TextContent).Text + "\n")
}
