package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	daemonv1 "github.com/recoup/recoup/pkg/api/daemon/v1"
)

// BenchmarkDaemonMemory reports the daemon's resident memory when idle, and with 100
// turns under way. The agents are processes of their own, and so not counted.
func BenchmarkDaemonMemory(b *testing.B) {
	var idle, busy float64
	for b.Loop() {
		u := newUser(b, "")
		pid := testenv.Must(daemonv1.NewDaemonServiceClient(u.dial()).GetStatus(b.Context(), &daemonv1.GetStatusRequest{}))(b).GetPid()
		megabytes := func() float64 {
			status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(b)
			return testenv.Must(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s+(\d+) kB`).FindSubmatch(status)[1]), 64))(b) * 1024 / 1e6
		}
		idle = max(idle, megabytes())
		for range 100 {
			u.recoup(0, "run", "say hello\nhang", "--agent", "cmd:testagent", "--detach")
		}
		testenv.Eventually(b, "all run", func() bool { return len(u.tasksIn("running")) == 100 })
		busy = max(busy, megabytes())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(idle, "MB-idle")
	b.ReportMetric(busy, "MB-100-sessions")
	b.ReportMetric(busy/idle, "x-idle")
}
