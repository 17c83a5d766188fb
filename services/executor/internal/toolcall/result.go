package toolcall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/redact"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// maxHeld bounds the output that is held while a command streams it.
const maxHeld = 1 << 20

// terminalMeta is how Claude and Codex report a command, to a client that says it shows terminals.
type terminalMeta struct {
	Output struct{ Data string } `json:"terminal_output"`
	Delta  struct{ Data string } `json:"terminal_output_delta"`
	Exit   struct {
		Code *int32 `json:"exit_code"`
	} `json:"terminal_exit"`
}

// rawOutput is the fields of a tool's raw output in which Codex and OpenCode say how a command ended.
type rawOutput struct {
	ExitCode *int32 `json:"exit_code"`
	Text     string `json:"formatted_output"`
	Metadata struct {
		Exit *int32 `json:"exit"`
	} `json:"metadata"`
}

var fenced = regexp.MustCompile("(?s)^```+\\w*\n(.*)\n```+\\s*$")

// mergeResult takes in what an update says of a call's output and exit status.
func mergeResult(call *commonv1.ToolCall, u acp.ToolCallUpdate) {
	// Whatever does not fit these shapes stays empty, and is then not shown.
	var terminal terminalMeta
	if meta, ok := u.Meta.Value(); ok {
		encoded, _ := json.Marshal(meta)
		_ = json.Unmarshal(encoded, &terminal)
	}
	var raw rawOutput
	encoded, _ := u.RawOutput.Value()
	_ = json.Unmarshal(encoded, &raw)
	call.ExitCode = cmp.Or(terminal.Exit.Code, raw.ExitCode, raw.Metadata.Exit, call.ExitCode)

	text := textOf(u)
	switch streamed := terminal.Output.Data + terminal.Delta.Data; {
	case call.GetKind() == commonv1.ToolKind_TOOL_KIND_SWITCH_MODE:
		if !HasEnded(call) {
			call.Output = cmp.Or(text, call.GetOutput())
		}
	case streamed != "":
		call.Output = lastLines(call.GetOutput() + streamed)
	// Until a call ends, its text only describes it. What was read or fetched is not kept.
	case HasEnded(call) && IsCommand(call), call.GetStatus() == commonv1.ToolStatus_TOOL_STATUS_FAILED:
		call.Output = cmp.Or(call.GetOutput(), lastLines(cmp.Or(fenced.ReplaceAllString(text, "$1"), raw.Text)))
	}
	// Claude repeats a failure's status as the first line of its output.
	call.Output = strings.TrimPrefix(call.GetOutput(), fmt.Sprintf("Exit code %d\n", call.GetExitCode()))
}

// lastLines cuts between lines, so that no secret is cut in two before it is redacted.
func lastLines(output string) string {
	if len(output) <= maxHeld {
		return output
	}
	_, rest, _ := strings.Cut(output[len(output)-maxHeld/2:], "\n")
	return "[the start is left out]\n" + rest
}

func textOf(u acp.ToolCallUpdate) string {
	contents, _ := u.Content.Value()
	var texts []string
	for _, c := range contents {
		if c.Content != nil && c.Content.Content.Text != nil {
			texts = append(texts, c.Content.Content.Text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// unified returns one file's part of a diff.
func unified(d *acp.ToolCallContentDiff) string {
	name := strings.ReplaceAll(d.Path, "\n", `\n`)
	if redact.IsSecretFile(d.Path) {
		return "--- " + name + "\n+++ " + name + "\n\\ It may hold secrets, so its lines are not shown.\n"
	}
	old := ""
	if d.OldText != nil {
		old = *d.OldText
	}
	return udiff.Unified(name, name, withFinalNewline(old), withFinalNewline(d.NewText))
}

// withFinalNewline keeps an excerpt, which ends amid a line, from reading as a file that lacks one.
func withFinalNewline(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
