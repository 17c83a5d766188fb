package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/coder/acp-go-sdk"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// toolInput is the fields of a tool's raw input that say what it will touch.
// ACP leaves the input to each agent; these are the names that they use.
type toolInput struct {
	Command   json.RawMessage `json:"command"`
	Path      string          `json:"path"`
	FilePath  string          `json:"file_path"`
	CamelPath string          `json:"filePath"`
}

func (in toolInput) commandLine() string {
	var line string
	var argv []string
	if json.Unmarshal(in.Command, &line) != nil && json.Unmarshal(in.Command, &argv) == nil {
		return commands.Join(argv...)
	}
	return line
}

// mergeCall returns what is known of a tool call after an update. A request for
// permission often names only the id of a call that was described before.
func mergeCall(known *commonv1.ToolCall, u acp.ToolCallUpdate) *commonv1.ToolCall {
	call := &commonv1.ToolCall{Id: string(u.ToolCallId)}
	proto.Merge(call, known)
	if title, ok := u.Title.Value(); ok {
		call.Title = title
	}
	if kind, ok := u.Kind.Value(); ok {
		call.Kind, _ = enum.Parse[commonv1.ToolKind](string(kind))
	}
	if status, ok := u.Status.Value(); ok {
		call.Status, _ = enum.Parse[commonv1.ToolStatus](string(status))
	}

	var input toolInput
	raw, _ := u.RawInput.Value()
	_ = json.Unmarshal(raw, &input) // What does not fit stays empty, and so is asked about.
	call.Command = cmp.Or(input.commandLine(), call.GetCommand())

	paths := []string{input.Path, input.FilePath, input.CamelPath}
	locations, _ := u.Locations.Value()
	for _, l := range locations {
		paths = append(paths, l.Path)
	}
	contents, _ := u.Content.Value()
	for _, c := range contents {
		if c.Diff != nil {
			paths = append(paths, c.Diff.Path)
		}
	}
	for _, path := range paths {
		if path != "" && !slices.ContainsFunc(call.GetPaths(), func(p []byte) bool { return bytes.Equal(p, []byte(path)) }) {
			call.Paths = append(call.Paths, []byte(path))
		}
	}
	return call
}

// redactCall returns a tool call as it may be stored.
func redactCall(call *commonv1.ToolCall, r *redact.Redactor) *commonv1.ToolCall {
	const maxPaths = 100
	safe := &commonv1.ToolCall{
		Id: clip.Head(call.GetId(), 128), Kind: call.GetKind(), Status: call.GetStatus(),
		Title:   clip.Head(r.String(call.GetTitle()), 512),
		Command: clip.Head(r.String(call.GetCommand()), 64<<10),
	}
	for _, path := range call.GetPaths()[:min(len(call.GetPaths()), maxPaths)] {
		safe.Paths = append(safe.Paths, clip.Tail(r.Bytes(path), 4<<10))
	}
	return safe
}
