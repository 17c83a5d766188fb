package checkpoint

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

func (f *fixture) tryDiff(turn int32, redacted bool) (text string, _ error) {
	stream, err := f.client.DiffTurn(f.t.Context(), &executorv1.DiffTurnRequest{WorkspaceId: task, Turn: turn, Redacted: redacted, EnvironmentId: "test"})
	err = receive(stream, err, func(m *executorv1.DiffTurnResponse) { text += string(m.GetDiff()) })
	return text, err
}

func TestATurnsDiffAppliesAndShowsNoSecretFile(t *testing.T) {
	f := start(t, project)
	f.sh("git config diff.noprefix true; git config color.ui always; git config diff.external false")
	f.turn("echo first >a")
	f.turn(`mv a moved; chmod +x b; printf '\0\1' >binary; ln -s b link; echo KEY=hunter2 >.env; echo ` + envSecret + ` >'odd "name'`)
	want := treetest.List(t, f.dir, ".git", ".env")

	text := testenv.Must(f.tryDiff(2, false))(t)
	if strings.Contains(text, "hunter2") || !strings.Contains(text, `".env" has changed`) {
		t.Errorf("the diff shows or omits .env:\n%s", text)
	}
	if redacted := testenv.Must(f.tryDiff(2, true))(t); strings.Contains(redacted, envSecret) || !strings.Contains(redacted, "Binary files") {
		t.Errorf("the redacted diff is:\n%s", redacted)
	}
	f.rewind("")
	file := filepath.Join(t.TempDir(), "diff")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	f.sh("git apply " + file)
	treetest.Equal(t, "with the diff applied", treetest.List(t, f.dir, ".git"), want)

	_, err := f.tryDiff(3, false)
	wantRefusal(t, err, apierr.NotFound, "turn 3")
}

func TestATurnThatHasNotEndedIsComparedWithThePresent(t *testing.T) {
	f := start(t, project)
	f.operate(func(ctx context.Context, op *operation.Op) { f.server.BeginTurn(op, task, 1).BeforeCommand(ctx, "") })
	wantOnlyTheTurn := func(when string) {
		t.Helper()
		if text := testenv.Must(f.tryDiff(1, false))(t); !strings.HasSuffix(text, "-base\n+agent\n") {
			t.Errorf("%s, the diff is:\n%s", when, text)
		}
	}
	f.sh("echo agent >a")
	wantOnlyTheTurn("under way")
	wantEqual(t, "the checkpoints", f.ids(), "1")

	f.restart()
	wantOnlyTheTurn("cut off")
	f.turns = 1
	f.turn("echo next >b")
	wantOnlyTheTurn("after the next turn")
}
