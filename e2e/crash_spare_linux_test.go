package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// spareScenario takes a spare that must be moved to a new commit, has the next one made, and drops that.
func spareScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project+"; echo cache >.worktreeinclude"), processes)
	s.sh("echo included >cache")
	client := launchv1.NewSpareServiceClient(s.conns["launch"])
	awaitSpareOrCrash := func(hasCrashed func() bool) {
		testenv.Eventually(t, "a spare is ready", func() bool {
			listed, _ := client.ListSpares(t.Context(), new(launchv1.ListSparesRequest)) // The server may be starting again.
			isReady := func(spare *launchv1.Spare) bool { return spare.GetState() == launchv1.SpareState_SPARE_STATE_READY }
			return hasCrashed() || slices.ContainsFunc(listed.GetSpares(), isReady)
		})
	}
	dropSpares := func() {
		testenv.Eventually(t, "the spares are dropped", func() bool {
			s.awaitServers()
			_, err := client.DropSpares(t.Context(), new(launchv1.DropSparesRequest))
			return err == nil
		})
	}
	s.recoup(0, "run", "say first", "--spare")
	awaitSpareOrCrash(func() bool { return false })
	s.sh("echo second >>log; git commit -qam second")
	s.guard(s.repo)
	want := s.after(":")

	return s, func() {
			s.try("run", "once-1.")
			awaitSpareOrCrash(func() bool { _, err := os.Stat(filepath.Join(s.home, "armed")); return err != nil })
			dropSpares()
		}, func() {
			dropSpares()
			tasks, _ := s.check()
			if len(tasks) != 2 {
				t.Fatalf("the tasks are %v", tasks)
			}
			if tasks[0].GetActiveError() != nil {
				wantFailure(t, tasks[0], apierr.TurnInterrupted)
			}
			s.wantContents(tasks[0].GetWorkspacePath(), want)
		}
}
