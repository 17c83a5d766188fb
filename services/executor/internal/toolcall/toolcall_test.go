package toolcall

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func merged(t *testing.T, updates ...string) (call *commonv1.ToolCall) {
	for _, fields := range updates {
		var u acp.ToolCallUpdate
		testenv.Must(0, json.Unmarshal([]byte(`{"toolCallId": "1", `+fields+`}`), &u))(t)
		call = Merge(call, u)
	}
	return Whole(call, redact.New([]string{"API_TOKEN=hunter2hunter2"}))
}

func text(s string) string {
	return fmt.Sprintf(`"content": [{"type": "content", "content": {"type": "text", "text": %q}}]`, s)
}

func TestEachWayOfReportingACommand(t *testing.T) {
	began := `"kind": "execute", "status": "pending", ` + text("Runs the tests")
	for want, updates := range map[string][]string{
		"a[redacted] 3": {began, `"_meta": {"terminal_output": {"data": "ahunter2"}}`, `"_meta": {"terminal_output": {"data": "hunter2"}}`,
			`"status": "failed", "_meta": {"terminal_exit": {"exit_code": 3}}`},
		"b 4": {began, `"status": "failed", "rawOutput": {"formatted_output": "b", "exit_code": 4}`},
		"c 5": {began, `"status": "completed", "rawOutput": {"metadata": {"exit": 5}}, ` + text("c")},
		"d":   {began, `"status": "completed", "rawOutput": "d", ` + text("```console\nd\n```")},
		"":    {`"kind": "read", "status": "completed", ` + text("what a file holds")},
	} {
		call := merged(t, updates...)
		got := call.GetOutput()
		if call.ExitCode != nil {
			got += fmt.Sprint(" ", call.GetExitCode())
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatIsTooLongToShowSaysSo(t *testing.T) {
	for size, want := range map[int]bool{maxCommand: false, maxCommand + 1: true} {
		if call := merged(t, fmt.Sprintf(`"rawInput": {"command": %q}`, strings.Repeat("x ", size)[:size])); call.GetIsClipped() != want {
			t.Errorf("a command of %d bytes: clipped is %t", size, call.GetIsClipped())
		}
	}
}
