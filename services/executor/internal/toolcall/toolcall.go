// Package toolcall makes one record of what agents say, each in its own way, about their tool calls.
package toolcall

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

const (
	maxCommand = 64 << 10
	maxDiff    = 256 << 10
	maxPaths   = 100
	outputHead = 8 << 10
	outputTail = 24 << 10
)

// input is the fields of a tool's raw input that say what it will touch.
// ACP leaves the input to each agent; these are the names that they use.
type input struct {
	Command   json.RawMessage `json:"command"`
	Path      string          `json:"path"`
	FilePath  string          `json:"file_path"`
	CamelPath string          `json:"filePath"`
}

func (in input) commandLine() string {
	var line string
	var argv []string
	if json.Unmarshal(in.Command, &line) != nil && json.Unmarshal(in.Command, &argv) == nil {
		return commands.Join(argv...)
	}
	return line
}

// Merge returns what is known of a tool call after an update. A request for
// permission often names only the id of a call that was described before.
func Merge(known *commonv1.ToolCall, u acp.ToolCallUpdate) *commonv1.ToolCall {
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

	var in input
	raw, _ := u.RawInput.Value()
	_ = json.Unmarshal(raw, &in) // What does not fit stays empty, and so is asked about.
	call.Command = cmp.Or(in.commandLine(), call.GetCommand())

	paths := []string{in.Path, in.FilePath, in.CamelPath}
	locations, _ := u.Locations.Value()
	for _, l := range locations {
		paths = append(paths, l.Path)
	}
	contents, _ := u.Content.Value()
	diff := ""
	for _, c := range contents {
		if c.Diff != nil {
			paths, diff = append(paths, c.Diff.Path), diff+unified(c.Diff)
		}
	}
	for _, path := range paths {
		if path != "" && !slices.ContainsFunc(call.GetPaths(), func(p []byte) bool { return bytes.Equal(p, []byte(path)) }) {
			call.Paths = append(call.Paths, []byte(path))
		}
	}
	call.Diff = cmp.Or(diff, call.GetDiff())
	mergeResult(call, u)
	return call
}

// IsCommand reports whether a call runs a program.
func IsCommand(call *commonv1.ToolCall) bool {
	return call.GetCommand() != "" || call.GetKind() == commonv1.ToolKind_TOOL_KIND_EXECUTE
}

// HasEnded reports whether a call has completed or failed.
func HasEnded(call *commonv1.ToolCall) bool {
	return call.GetStatus() >= commonv1.ToolStatus_TOOL_STATUS_COMPLETED
}

// Brief returns a call as it may be stored, without its output and its diff.
func Brief(call *commonv1.ToolCall, r *redact.Redactor) *commonv1.ToolCall {
	command := r.String(call.GetCommand())
	safe := &commonv1.ToolCall{
		Id:        clip.Head(call.GetId(), 128),
		Kind:      call.GetKind(),
		Status:    call.GetStatus(),
		Title:     clip.Head(r.String(call.GetTitle()), 512),
		Command:   clip.Head(command, maxCommand),
		IsClipped: len(command) > maxCommand,
	}
	for _, path := range call.GetPaths()[:min(len(call.GetPaths()), maxPaths)] {
		safe.Paths = append(safe.Paths, clip.Tail(r.Bytes(path), 4<<10))
	}
	return safe
}

// Whole returns all of a call as it may be stored.
func Whole(call *commonv1.ToolCall, r *redact.Redactor) *commonv1.ToolCall {
	safe := Brief(call, r)
	diff := r.String(call.GetDiff())
	safe.Diff, safe.ExitCode = clip.Head(diff, maxDiff), call.ExitCode
	safe.IsClipped = safe.GetIsClipped() || len(diff) > maxDiff
	output := clip.NewBuffer(outputHead, outputTail)
	_, _ = output.Write([]byte(r.String(call.GetOutput()))) // A buffer never fails.
	safe.Output = string(bytes.ToValidUTF8(output.Bytes(), nil))
	return safe
}
