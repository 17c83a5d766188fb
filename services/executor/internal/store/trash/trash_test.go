package trash

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestWhatIsDiscardedOrLeftOverGoesButNotWhatItLinksTo(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p bin/leftover copy users; touch users/f; ln -s $PWD/users copy/link")
	bin := testenv.Must(Open(filepath.Join(dir, "bin")))(t)
	defer bin.Close()
	if err := errors.Join(bin.Discard(filepath.Join(dir, "copy")), bin.Discard(filepath.Join(dir, "missing"))); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the bin is empty", func() bool { return len(testenv.Must(os.ReadDir(bin.dir))(t)) == 0 })
	if got := testenv.Sh(t, dir, "echo * users/*"); got != "bin users users/f" {
		t.Errorf("what is left is %q", got)
	}
}
