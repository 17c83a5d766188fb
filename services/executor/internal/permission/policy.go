// Package permission decides what an agent may do without a person's word.
package permission

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/paths"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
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
	// Workspace is canonical.
	Workspace string
	// Patterns are commands in which * stands for any text.
	Patterns []string
	// Gate is the line of a command that is always allowed.
	Gate string
}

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
		_, inside := p.Locate(string(path), writes)
		return !inside
	})
}

// Locate returns where a path really leads, relative to the workspace, and
// whether an agent may use it. It may not write to git's own files: a hook or
// a setting there would run commands.
func (p Policy) Locate(path string, write bool) (rel string, ok bool) {
	// After a link, ".." does not lead where the text says.
	if slices.Contains(strings.Split(filepath.ToSlash(path), "/"), "..") || strings.HasPrefix(path, "~") {
		return "", false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Workspace, path)
	}
	path, err := paths.Canonical(path)
	if err != nil {
		return "", false
	}
	if rel, err = filepath.Rel(p.Workspace, path); err != nil || !filepath.IsLocal(rel) {
		return "", false
	}
	return rel, !write || rel != "." && !slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(rel)), "/"), ".git")
}
