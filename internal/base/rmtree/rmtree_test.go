package rmtree

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestASwapDuringRemovalLeadsNowhere(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir sibling; touch sibling/keep")
	tree, sibling := filepath.Join(dir, "tree"), filepath.Join(dir, "sibling")
	for round := range 300 {
		testenv.Must(0, os.MkdirAll(filepath.Join(tree, "a", "b"), 0o755))(t)
		swapped := make(chan struct{})
		go func() {
			defer close(swapped)
			victim, target := tree, "sibling"
			if round%2 == 0 {
				victim, target = filepath.Join(tree, "a"), sibling
			}
			// Either may come too late, which is one of the orders to try.
			_ = os.Rename(victim, filepath.Join(dir, fmt.Sprint("aside", round)))
			_ = os.Symlink(target, victim)
		}()
		_ = Remove(t.Context(), tree)
		<-swapped
		testenv.Must(0, Remove(t.Context(), tree))(t)
		testenv.Must(os.Stat(filepath.Join(sibling, "keep")))(t)
	}
}
