// Package permission decides what an agent may do without a person's word.
package permission

import (
	"regexp"
	"slices"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

// Decision is what to do with a request.
type Decision int

// The decisions.
const (
	Ask Decision = iota + 1
	Allow
	Refuse
)

// Policy is the rules of one session.
type Policy struct {
	Level commonv1.PermissionLevel
	// Layout is asked each time, since a workspace can grow during a turn.
	Layout func() layout.Layout
	// Patterns are commands in which * stands for any text.
	Patterns []string
	// Rules are patterns that a person has accepted. Unlike the others, they also hold after a cd within the workspace.
	Rules []string
	// Gate is the line of a command that is always allowed.
	Gate string

	// hasMoved is set, on a copy, for the part of a line that follows a cd.
	hasMoved bool
}

// ownTool is how Claude and Gemini title a call to Recoup's MCP server, which has rules of its own.
// Gemini leaves the server out of a call with arguments, and only one name is surely no other server's.
var ownTool = regexp.MustCompile(`^(mcp__recoup__[a-z]+(_[a-z]+)*|\w+ \(recoup MCP Server\)|add_workspace_sources\(sources: .*\))$`)

// ownCodexTool is Codex's title for one. It gives the kind of a command, with no command.
var ownCodexTool = regexp.MustCompile(`^recoup: [a-z]+(_[a-z]+)*$`)

// Decide judges a tool call.
func (p Policy) Decide(call *commonv1.ToolCall) Decision {
	switch {
	case p.Level == commonv1.PermissionLevel_PERMISSION_LEVEL_ALL, p.allowsCommand(call.GetCommand()):
		return Allow
	case p.Level == commonv1.PermissionLevel_PERMISSION_LEVEL_NONE:
		return Refuse
	case call.GetCommand() == "" && p.staysInside(call):
		return Allow
	}
	return Ask
}

func (p Policy) staysInside(call *commonv1.ToolCall) bool {
	writes := false
	switch call.GetKind() {
	case commonv1.ToolKind_TOOL_KIND_UNSPECIFIED:
		return ownTool.MatchString(call.GetTitle())
	case commonv1.ToolKind_TOOL_KIND_EXECUTE:
		return ownCodexTool.MatchString(call.GetTitle())
	case commonv1.ToolKind_TOOL_KIND_THINK:
		return true
	case commonv1.ToolKind_TOOL_KIND_READ, commonv1.ToolKind_TOOL_KIND_SEARCH:
	case commonv1.ToolKind_TOOL_KIND_EDIT, commonv1.ToolKind_TOOL_KIND_DELETE, commonv1.ToolKind_TOOL_KIND_MOVE:
		writes = true
	default:
		return false
	}
	// A call that does not say what it touches could touch anything.
	return len(call.GetPaths()) > 0 && !slices.ContainsFunc(call.GetPaths(), func(path []byte) bool {
		_, _, inside := p.Layout().Locate(string(path), writes)
		return !inside
	})
}
