package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestATurnSaysWhetherItDidNothing(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "grpcurl")
	u := newUser(t, "echo A project >README")
	u.env = u.env.With("RECOUP_TOKEN=write-token", "RECOUP_ROOTS="+u.repo)
	address := u.serve("recoup", "serve").address

	// One session takes them in order, so what an earlier turn changed must not count.
	for i, c := range []struct {
		prompt     string
		didNothing bool
	}{
		{prompt: "say Hello"},
		{prompt: "stop end_turn", didNothing: true},
		{prompt: "quietly echo more >>README"},
		{prompt: "quietly rm README"},
		{prompt: `update {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Search"}`},
		{prompt: `say \n`, didNothing: true},
	} {
		request := testenv.Must(json.Marshal(map[string]any{
			"operation": map[string]any{"owner": "me", "name": fmt.Sprint("turn", i)},
			"session":   map[string]any{"id": "s", "directory": u.repo, "agent": map[string]any{"name": "cmd:testagent"}},
			"prompt":    c.prompt,
		}))(t)
		call := u.command("grpcurl", "-plaintext", "-H", "authorization: Bearer write-token", "-d", string(request),
			address, "recoup.executor.v1.SessionService/RunTurn")
		out := call.start().exits(0).stdout.String()
		if strings.Contains(out, `"didNothing": true`) != c.didNothing {
			t.Errorf("after %q, want did_nothing to be %v:\n%s", c.prompt, c.didNothing, out)
		}
	}
}
