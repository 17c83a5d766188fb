package session

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

func TestUntouched(t *testing.T) {
	for script, want := range map[string]bool{
		"cat work/deep/file":            true,
		"touch work/.git/index":         true,
		"touch elsewhere":               true,
		"echo new >work/deep/file":      false,
		"touch work/deep/new":           false,
		"rm work/deep/file":             false,
		"mv work/deep/file work/deep/b": false,
		"chmod +x work/deep/file":       false,
		"cp -p old work/deep/file":      false,
		"echo new >linked/file":         false,
		"rm -r linked":                  false,
	} {
		dir := testenv.Dir(t)
		testenv.Sh(t, dir, "mkdir -p work/deep work/.git linked; touch work/deep/file linked/file; touch -t 200101010000 old")
		workspace := layout.Of(filepath.Join(dir, "work"))
		workspace.Sources = append(workspace.Sources, layout.Source{Root: filepath.Join(dir, "linked")})

		clock := filepath.Join(dir, "clock")
		testenv.Eventually(t, "the clock has passed the files", func() bool {
			if err := os.WriteFile(clock, []byte("tick"), 0o600); err != nil {
				t.Fatal(err)
			}
			return untouched(t.Context(), workspace, fileClock(clock))
		})
		testenv.Sh(t, dir, script)
		if got := untouched(t.Context(), workspace, fileClock(clock)); got != want {
			t.Errorf("after %q: got %v, want %v", script, got, want)
		}
	}
}
