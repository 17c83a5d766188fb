package checkpoint

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/manifest"
)

const day = 24 * time.Hour

func (f *fixture) sweepIn(later time.Duration) {
	f.t.Helper()
	check(f.t, f.server.store.Sweep(f.t.Context(), time.Now().Add(later)))
}

func TestOldCheckpointsGoButNotALiveTasksLatest(t *testing.T) {
	f := start(t, project)
	f.turn("echo early >c", "echo late >c")
	f.sweepIn(13 * day)
	wantEqual(t, "after 13 days", f.ids(), "1 2 3")
	f.sweepIn(15 * day)
	wantEqual(t, "after 15 days", f.ids(), "3")
	wantEqual(t, "blobs of the dropped", f.blobsWith("early"), 0)
	_, err := f.tryRewind(&executorv1.RewindRequest{})
	wantRefusal(t, err, apierr.NotFound, "before turn 1")

	f.sh("rm c")
	wantEqual(t, "the next id", f.take(), "4")
	f.rewind("3")
	wantEqual(t, "the file", f.sh("cat c"), "late")

	f.remove()
	f.sweepIn(13 * day)
	wantEqual(t, "13 days after the removal", f.ids(), "3 4 5")
	f.sweepIn(15 * day)
	wantEqual(t, "what is left after 15", f.storeSize(), 0)
}

func TestAFullStoreDropsTheOldestFirst(t *testing.T) {
	f := start(t, project)
	f.limits.Size = 2500 << 10
	f.restart()
	const noise = "head -c 1000000 /dev/urandom >noise"
	f.turn(noise, noise, noise, noise)
	testenv.Eventually(t, "the store to shrink", func() bool { return f.ids() == "4 5" })
	f.sweepIn(0)
	if size := f.storeSize(); size > f.limits.Size {
		t.Errorf("the store has %d bytes", size)
	}

	f.limits.Size = 1
	f.restart()
	f.sweepIn(0)
	wantEqual(t, "with no room at all", f.ids(), "5")
}

func TestAPurgeDropsAllThatOnlyItsTaskNeeds(t *testing.T) {
	f := start(t, project)
	f.turn("echo private >c; git add c; git commit -qm c")
	f.rewind("")
	f.remove()
	testenv.Must(f.client.DropCheckpoints(t.Context(), &executorv1.DropCheckpointsRequest{WorkspaceId: task}))(t)
	wantEqual(t, "the checkpoints", f.ids(), "")
	wantEqual(t, "the store", f.storeSize(), 0)
	_, err := f.tryRestore()
	wantRefusal(t, err, apierr.NotFound, "purged")
}

func TestSweepsTakeNothingFromCheckpointsBeingTaken(t *testing.T) {
	f := start(t, project)
	ctx, stop := context.WithCancel(t.Context())
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer stop()
	sweeping.Go(func() {
		for ctx.Err() == nil {
			if err := f.server.store.Sweep(ctx, time.Now().Add(15*day)); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	// Each content comes back just as the sweeps have found that nothing needs it.
	for n := range 30 {
		f.sh(fmt.Sprintf("mkdir -p d; echo %d >d/f; git add d", n%3))
		f.take()
		check(t, f.server.peek(ctx, task, func(w *workspace) error {
			return manifest.Extract(ctx, f.server.store.Blobs, w.latest().Worktrees[0].Files.Tree, t.TempDir())
		}))
	}
}
