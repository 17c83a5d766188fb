//go:build unix

package umask_test

import (
	"os"
	"testing"

	"github.com/recoup/recoup/internal/base/umask"
	"github.com/recoup/recoup/internal/testenv"
)

func TestOnlyNewFilesGetTheMask(t *testing.T) {
	for mask, want := range map[umask.Mask]string{0o002: "750 775 664 640", 0o077: "750 700 600 640"} {
		dir := testenv.Dir(t)
		testenv.Sh(t, dir, "mkdir -m 750 old; touch old/file; chmod 640 old/file")
		root := testenv.Must(os.OpenRoot(dir))(t)
		for _, name := range []string{"old/new/file", "old/file"} {
			testenv.Must(mask.OpenToWrite(root, name))(t).Close()
		}
		root.Close()
		if got := testenv.Sh(t, dir, "stat -c %a old old/new old/new/file old/file | xargs"); got != want {
			t.Errorf("under %v the modes are %s, want %s", mask, got, want)
		}
	}
}
