//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// cluster is two replicas of launch and recovery, and their host.
type cluster struct {
	*user
	db          *databases.Postgres
	host, a, b  *server
	goAhead, at string
}

func newCluster(t testing.TB, u *user) *cluster {
	c := &cluster{user: u, db: databases.StartPostgres(t), goAhead: filepath.Join(u.home, "go-ahead"), at: filepath.Join(u.home, "at")}
	u.env = u.env.With("RECOUP_TOKEN=a-token-for-the-test")
	c.host = u.serve("recoup", "serve", "executor", "materializer", "--roots", u.repo)
	// They start together, on an empty database.
	a, b := c.startReplica(), c.startReplica()
	c.a, c.b = a.serving(), b.serving()
	return c
}

func (c *cluster) startReplica() *process {
	return c.command("recoup", "serve", "launch", "recovery", "--listen", "127.0.0.1:0", "--health", "127.0.0.1:0", "--db", c.db.URL,
		"--executor", c.host.address, "--materializer", c.host.address, "--allow-auto-confirm").start()
}

// startHealing returns a task of replica a, whose fixer has begun and waits for release.
func (c *cluster) startHealing() *launchv1.Task {
	task := c.recoup(0, "run", "sh echo agent >>log", "--agent", "cmd:testagent", "--server", c.a.address, "--json", "--detach", "--yes",
		"--gate", "grep fix log", "--with", "echo >>"+c.at+"; until test -e "+c.goAhead+"; do sleep 0.05; done; echo fix >>log").task()
	testenv.Eventually(c.t, "the fixer runs", func() bool { _, err := os.Stat(c.at); return err == nil })
	return task
}

func (c *cluster) finishHealing(task *launchv1.Task) {
	c.sh("touch " + c.goAhead)
	task = c.recoup(0, "task", "watch", task.GetId(), "--server", c.b.address, "--json").task()
	wantHealed(c.t, task)
	wantFile(c.t, "agent\nfix\n", task.GetWorkspacePath(), "log")
	wantFile(c.t, "\n", c.at)
}

func (c *cluster) awaitTakeover() {
	c.b.prints(`"workflow":"run/`)
	c.b.prints(`"workflow":"turn/`)
}

func (s *server) signal(sig os.Signal) {
	if err := s.Process.Signal(sig); err != nil {
		s.t.Fatal(err)
	}
}

func TestAReplicaTakesOverFromOneThatIsKilled(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	spans := collect(t, u)
	c := newCluster(t, u)
	task := c.startHealing()
	c.a.signal(syscall.SIGKILL)
	c.awaitTakeover()
	c.finishHealing(task)

	c.b.stop()
	c.host.stop()
	traceID := strings.Split(task.GetTraceparent(), "-")[1]
	for _, want := range []string{"recoup: recoup.executor.v1.SessionService/RunTurn", "recoup: apply", "recoup: finish"} {
		if !slices.Contains(spans.traces[traceID], want) {
			t.Errorf("the task's trace lacks %q: %q", want, spans.traces[traceID])
		}
	}
	if !regexp.MustCompile(`"grpc.method":"ApplyPatch".*"caller":"token".*"trace_id":"` + traceID).MatchString(c.host.stderr.String()) {
		t.Errorf("the host's log lacks the apply, with its caller and trace:\n%s", &c.host.stderr)
	}
}

func TestAPausedReplicaLosesItsWorkAndComesBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, newUser(t, ""))
	task := c.startHealing()
	c.a.signal(syscall.SIGSTOP)
	c.awaitTakeover()
	// It wakes up with the fixer's result waiting for it.
	c.sh("touch " + c.goAhead)
	c.a.signal(syscall.SIGCONT)
	c.finishHealing(task)
	c.a.prints("was taken for dead")
	c.awaitHealth(c.a, "", grpc_health_v1.HealthCheckResponse_SERVING)
	c.recoup(0, "task", "prompt", task.GetId(), "say again", "--server", c.a.address).printed("again")
}

// As when their machine is suspended: each has been silent for too long, and neither is dead.
func TestReplicasThatArePausedTogetherKeepTheirWork(t *testing.T) {
	t.Parallel()
	c := newCluster(t, newUser(t, ""))
	task := c.startHealing()
	c.b.signal(syscall.SIGSTOP)
	c.a.signal(syscall.SIGSTOP)
	time.Sleep(5 * time.Second) // The length of the silence is the point.
	c.b.signal(syscall.SIGCONT)
	c.awaitHealth(c.b, "", grpc_health_v1.HealthCheckResponse_SERVING)
	c.a.signal(syscall.SIGCONT)
	c.finishHealing(task)
	if log := c.a.stderr.String(); strings.Contains(log, "was taken for dead") {
		t.Errorf("the replica that woke up second says:\n%s", log)
	}
}

func TestWorkGoesOnAfterADatabaseOutage(t *testing.T) {
	t.Parallel()
	c := newCluster(t, newUser(t, ""))
	task := c.startHealing()
	c.db.Stop()
	c.sh("touch " + c.goAhead)
	c.awaitHealth(c.a, "", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	c.awaitHealth(c.a, "liveness", grpc_health_v1.HealthCheckResponse_SERVING)
	c.recoup(1, "task", "list", "--server", c.b.address).printed("the database does not answer")
	late := c.startReplica()
	late.prints("waiting for the database")

	c.db.Start()
	c.awaitHealth(c.a, "", grpc_health_v1.HealthCheckResponse_SERVING)
	c.b = late.serving()
	c.finishHealing(task)
}

func (c *cluster) awaitHealth(s *server, service string, want grpc_health_v1.HealthCheckResponse_ServingStatus) {
	health := grpc_health_v1.NewHealthClient(c.dialTCP(s.logged("health_address"), ""))
	testenv.Eventually(c.t, "its health is "+want.String(), func() bool {
		resp, _ := health.Check(c.t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
		return resp.GetStatus() == want
	})
}

// BenchmarkTakeover times how long a paused replica's work lies still. The promise is 5 seconds.
func BenchmarkTakeover(b *testing.B) {
	var took time.Duration
	for b.Loop() {
		c := newCluster(b, newUser(b, ""))
		task := c.startHealing()
		took += timed(func(int) {
			c.a.signal(syscall.SIGSTOP)
			c.awaitTakeover()
		})(0)
		c.finishHealing(task)
	}
	b.ReportMetric(float64(took)/float64(b.N), "ns/op")
	b.ReportMetric(took.Seconds()/float64(b.N)/5, "x-promise")
}
