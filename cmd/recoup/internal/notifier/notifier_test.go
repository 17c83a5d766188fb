//go:build unix

package notifier

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func configure(t *testing.T, text string) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	testenv.Must(0, os.WriteFile(path, []byte(text), 0o600))(t)
	t.Setenv("RECOUP_CONFIG", path)
}

func TestWhoIsTold(t *testing.T) {
	t.Setenv("DISPLAY", ":0")
	for text, want := range map[string][2]bool{"": {true, false}, "notify: cat": {true, true}, "notify: Off": {}, "notify: false": {}} {
		configure(t, text)
		if got := [2]bool{Notifier{}.Wants(false), Notifier{}.Wants(true)}; got != want {
			t.Errorf("with %q, a detached and a watched task give %v", text, got)
		}
	}
}

func TestACommandThatFailsOrHangsIsReported(t *testing.T) {
	for command, want := range map[string]string{"echo no route; exit 3": "exit status 3: no route", "sleep 600": "took longer than"} {
		configure(t, "notify: "+command)
		patience := Patience
		if want == "took longer than" {
			patience = 50 * time.Millisecond
		}
		err := Notifier{Patience: patience}.Tell(t.Context(), new(launchv1.Task), new(launchv1.Notice))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", command, err)
		}
	}
}
