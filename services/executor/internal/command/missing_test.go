package command

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/host/usercmd"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestOnlyAProgramThatTheLineNamesCanBeMissing(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "echo no-such-tool >check; chmod +x check")
	for _, test := range []struct {
		line     string
		exitCode int
		want     string
	}{
		{"no-such-tool test", shellNotFound, "no-such-tool"},
		{"A=1 ./check && (./gone | no-such-tool)", shellNotFound, "./gone no-such-tool"},
		{"no-such-tool || false", 1, ""},
		{"./check no-such-tool", shellNotFound, ""},
		{"$TOOL test", shellNotFound, ""},
	} {
		spec := usercmd.Spec{Command: &commonv1.Command{Line: test.line}, Dir: dir, Env: testenv.Env()}
		if got := strings.Join(missingPrograms(spec, test.exitCode), " "); got != test.want {
			t.Errorf("%q lacks %q, want %q", test.line, got, test.want)
		}
	}
}
