package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/testenv"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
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

// BenchmarkFirstPrompt times `recoup run`, with a warm daemon and npm cache, from the command to the agent's having its prompt.
func BenchmarkFirstPrompt(b *testing.B) {
	u := newNPMUser(b, "11")
	u.repo, _ = testenv.LargeRepo(b)
	u.launch().exits(0)
	compare(b, "worktree-add-and-npx",
		timed(func(round int) {
			u.sh(fmt.Sprintf("git worktree add -q %s/plain%d", u.home, round))
			u.command("npx", "--yes", "--prefer-offline", u.agent.Spec()).start().exits(0)
		}),
		func(int) time.Duration {
			began := time.Now()
			u.launch().exits(0)
			// The agent writes to this on a prompt.
			return testenv.Must(os.Stat(u.env.Get("AGENT_LOG")))(b).ModTime().Sub(began)
		})
}

// BenchmarkFix times `recoup fix --yes`, with an instant gate and fixer: the first in a
// tree, and one that finds the last one's scratch copy.
func BenchmarkFix(b *testing.B) {
	for _, name := range []string{"first", "again"} {
		b.Run(name, func(b *testing.B) {
			u := newUser(b, "")
			u.repo, _ = testenv.LargeRepo(b)
			fix := func(round int) {
				u.recoup(0, "fix", "--yes", "--with", fmt.Sprint("touch mended", round), "--", fmt.Sprint("test -e mended", round))
			}
			fix(-1)
			compare(b, "cp", func(round int) time.Duration {
				if name == "first" {
					u.recoup(0, "daemon", "stop")
					u.recoup(0, "daemon", "start")
				}
				// A removal in the background would slow cp down.
				testenv.Eventually(b, "the trash is empty", func() bool { return u.sh("ls -A "+u.home+"/state/executor/trash") == "" })
				return timed(func(int) { u.sh(fmt.Sprintf("cp -a . %s/copy%d", u.home, round)) })(round)
			}, timed(fix))
		})
	}
}

// BenchmarkTenfold does some work, and then ten times as much. A ratio of 10 is a cost that grows just as the work does.
func BenchmarkTenfold(b *testing.B) {
	for _, c := range []struct {
		name string
		size int
		// prepare returns the work to time.
		prepare func(u *user, size int) func(round int)
	}{
		{"files of a launch", 5000, func(u *user, size int) func(int) {
			u.repo, _ = testenv.RepoOf(u.t, size)
			return func(int) { u.recoup(0, "run", "say hi", "--agent", "cmd:testagent") }
		}},
		{"files of a fix", 5000, func(u *user, size int) func(int) {
			u.repo, _ = testenv.RepoOf(u.t, size)
			return func(n int) {
				u.recoup(0, "fix", "--yes", "--with", fmt.Sprint("touch m", n), "--", fmt.Sprint("test -e m", n))
			}
		}},
		{"lines of an agent", 5000, func(u *user, size int) func(int) {
			return func(int) { u.recoup(0, "run", fmt.Sprint("burst ", size), "--agent", "cmd:testagent") }
		}},
		{"lines of a gate", 1_000_000, func(u *user, size int) func(int) {
			return func(int) {
				u.recoup(0, "run", "say hi", "--agent", "cmd:testagent", "--gate", fmt.Sprint("seq ", size))
			}
		}},
		{"runs", 10, func(u *user, size int) func(int) {
			return func(int) {
				for n := range size {
					u.recoup(0, "fix", "--yes", "--with", fmt.Sprintf("echo %d >m", n), "--", fmt.Sprintf("grep -x %d m", n))
				}
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			at := func(size int) func(int) time.Duration {
				u := newUser(b, "")
				u.recoup(0, "daemon", "start")
				return timed(c.prepare(u, size))
			}
			compare(b, "a-tenth", at(c.size), at(10*c.size))
		})
	}
}

// BenchmarkLand times the landing of ten tasks that have committed their work, and do not conflict.
func BenchmarkLand(b *testing.B) {
	u := newUser(b, "")
	u.repo, _ = testenv.LargeRepo(b)
	u.sh("git commit -qam rest")
	var ids, plain []string
	for n := range 10 {
		ids = append(ids, u.recoup(0, "run", "say hi", "--agent", "cmd:testagent", "--json").task().GetId())
		plain = append(plain, fmt.Sprintf("%s/plain%d", u.home, n))
		u.sh("git worktree add -q " + plain[n])
	}
	work := func(name string, round int) string {
		return fmt.Sprintf("sh -ec 'echo $$ >%s-%d-$$; git add .; git commit -qm work'", name, round)
	}
	compare(b, "rebase-and-merge",
		func(round int) time.Duration {
			for _, dir := range plain {
				testenv.Sh(b, dir, work("plain", round))
			}
			return timed(func(int) {
				u.sh("for dir in " + strings.Join(plain, " ") + "; do git -C $dir rebase -q main; git merge -q --ff-only $(basename $dir); done")
			})(round)
		},
		func(round int) time.Duration {
			for _, id := range ids {
				u.recoup(0, "task", "prompt", id, "sh "+work("task", round))
			}
			testenv.Eventually(b, "each has been compared with its base", func() bool {
				launch := launchv1.NewLaunchServiceClient(u.dial())
				listed := testenv.Must(launch.ListTasks(b.Context(), new(launchv1.ListTasksRequest)))(b)
				return !slices.ContainsFunc(listed.GetTasks(), func(t *launchv1.Task) bool { return t.GetPosition() == nil })
			})
			return timed(func(int) { u.recoup(0, append([]string{"task", "land"}, ids...)...) })(round)
		})
}
