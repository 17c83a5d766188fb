package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/hostclient"
	"github.com/recoup/recoup/internal/testenv"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// compare times work and its baseline in turn, each on a disk with nothing left to write.
func compare(b *testing.B, name string, baseline, work func(round int) time.Duration) {
	var theirs, ours time.Duration
	for round := 0; b.Loop(); round++ {
		testenv.Sh(b, "/", "sync")
		theirs += baseline(round)
		testenv.Sh(b, "/", "sync")
		ours += work(round)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(theirs)/float64(b.N), name+"-ns/op")
	b.ReportMetric(float64(ours)/float64(theirs), "x-"+name)
}

func timed(work func(round int)) func(int) time.Duration {
	return func(round int) time.Duration {
		began := time.Now()
		work(round)
		return time.Since(began)
	}
}

// BenchmarkWorkspace times the making of a task's worktree.
func BenchmarkWorkspace(b *testing.B) {
	u := newUser(b, "")
	u.repo, _ = testenv.LargeRepo(b)
	materializer := materializerv1.NewMaterializerServiceClient(u.dial())
	compare(b, "worktree-add",
		timed(func(round int) { u.sh(fmt.Sprintf("git worktree add -q %s/plain%d", u.home, round)) }),
		timed(func(round int) {
			id := fmt.Sprint("t", round)
			testenv.Must(hostclient.Follow(b.Context(), materializer.Materialize, &materializerv1.MaterializeRequest{
				Operation: &hostv1.Operation{Owner: id, Name: "make"}, Owner: &materializerv1.Owner{TaskId: id},
				Sources: []*materializerv1.Source{{Id: "s", Repository: u.repo, Base: "HEAD"}},
			}, hostclient.Ignore))(b)
		}))
}
