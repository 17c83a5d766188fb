//go:build linux && cluster

package cluster

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

const (
	nodeAddress = "10.200.0.1"
	dirVariable = "CLUSTER_TEST_DIR"
)

// isolated runs the test again in network, mount and process namespaces of its
// own, so that a cluster changes nothing outside them and ends with the test.
// Only prepare has the real network.
func isolated(t *testing.T, prepare, test func(*machine)) {
	if dir := os.Getenv(dirVariable); dir != "" {
		test(newMachine(t, dir))
		return
	}
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, for the kubelet")
	}
	m := newMachine(t, testenv.Dir(t))
	prepare(m)

	var limit time.Duration
	if deadline, ok := t.Deadline(); ok {
		limit = time.Until(deadline) * 9 / 10
	}
	// The shell stays as process 1, to reap the containers' shims.
	cmd := exec.Command("unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child",
		"sh", "-ec", `testdata/isolate.sh `+nodeAddress+`; "$@"; exit`, "sh",
		os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout="+limit.String())
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), dirVariable+"="+m.dir, "RECOUP_TEST_NO_SKIP=1"), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	testenv.Must(0, cmd.Run())(t)
}
