package view

import (
	"strings"
	"testing"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestTextCannotControlTheTerminal(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	var out strings.Builder
	v := New(&out)
	for _, chunk := range []string{"10%\r100%\n\x1b[3", "1mred\x1b]0;title\a\u202e\xff\n"} {
		v.Activity(&commonv1.Activity{Kind: &commonv1.Activity_Output{Output: []byte(chunk)}})
	}
	v.Printf("%s", Request(&commonv1.ToolCall{Title: "List files", Command: "rm -r . #\r\x1b[2Kls"}, ""))
	if want := "  │ 100%\n  │ red\uFFFD\nrun: rm -r . #\\r\\x1b[2Kls\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
