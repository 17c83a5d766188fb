package doctor

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestTheStoresSizeLeavesOutScratchCopies(t *testing.T) {
	home := t.TempDir()
	for _, step := range []struct{ script, want string }{
		{"true", "0 B "},
		{"mkdir -p executor/blobs executor/scratch; head -c 3145728 /dev/zero | tee executor/blobs/a >executor/scratch/b", "3.0 MiB "},
	} {
		testenv.Sh(t, home, step.script)
		if got := storeSize(home); !got.OK || !strings.HasPrefix(got.Found, step.want) {
			t.Errorf("got %+v, want %q", got, step.want)
		}
	}
}
