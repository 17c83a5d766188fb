package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// outage is a control plane, and its one host, which a test takes away and brings back.
// The host takes one agent at a time.
type outage struct {
	*user
	control *server
	// hostServer is the latest that ran the host. It is nil for a host that is reached by SSH.
	hostServer *server
	// host is for --host, and hostState is that host's state directory.
	host, hostState string
	begin, end      func()
}

// outages are the ways to lose a host. Each is given flags for the control plane.
var outages = map[string]func(t *testing.T, controlFlags ...string) *outage{
	"dead":                deadHost,
	"silent":              silentHost,
	"out of the settings": unlistedHost,
}

// newOutage returns a user whose commands go to a control plane that has yet to start.
func newOutage(u *user) *outage {
	u.env = u.env.With("RECOUP_SERVER=unix:"+socketDir(u.t)+"/control", "RECOUP_AGENT=cmd:testagent")
	return &outage{user: u}
}

func (o *outage) startControl(args ...string) {
	o.control = o.command("recoup", append([]string{"serve", "--listen", o.env.Get("RECOUP_SERVER")}, args...)...).start().serving()
}

// splitHost runs the host as a process of its own, and returns that, and the way to start another.
func splitHost(t *testing.T, controlFlags []string) (o *outage, host *server, startHost func() *server) {
	o = newOutage(newUser(t, ""))
	o.host, o.hostState = "local", filepath.Join(o.home, "host")
	address := "unix:" + socketDir(t) + "/host"
	startHost = func() *server {
		p := o.command("recoup", "serve", "executor", "materializer", "--listen", address, "--max-agents", "1")
		p.Env = o.env.With("RECOUP_HOME=" + o.hostState)
		o.hostServer = p.start().serving()
		return o.hostServer
	}
	host = startHost()
	o.startControl(append([]string{"launch", "recovery", "--executor", address, "--materializer", address}, controlFlags...)...)
	return o, host, startHost
}

// deadHost is killed, so calls to it are refused.
func deadHost(t *testing.T, controlFlags ...string) *outage {
	o, host, startHost := splitHost(t, controlFlags)
	o.begin = host.kill
	o.end = func() { startHost() }
	return o
}

// silentHost is paused, so calls to it hang, as they do when its machine is gone. Its agents live on.
func silentHost(t *testing.T, controlFlags ...string) *outage {
	o, host, _ := splitHost(t, controlFlags)
	o.begin = func() { host.signal(syscall.SIGSTOP) }
	o.end = func() { host.signal(syscall.SIGCONT) }
	return o
}

// unlistedHost is reached by SSH until the control plane starts again without its name. Its agents live on.
func unlistedHost(t *testing.T, controlFlags ...string) *outage {
	target := sshTarget(t)
	target.sh(fmt.Sprintf(`cd %s; mkdir first; ln -s %s first/
		echo 'export RECOUP_MAX_AGENTS=1' >>.bashrc
		git config --file .gitconfig user.name Test; git config --file .gitconfig user.email test@example.com`,
		target.home, testenv.Need(t, "sleep")))
	o := newOutage(target.user)
	o.host, o.hostState = "box", target.home+"/.local/state/recoup-host"
	listed := append([]string{"--hosts", "box=" + target.host}, controlFlags...)
	o.startControl(listed...)
	o.begin = func() {
		o.control.stop()
		o.startControl(controlFlags...)
	}
	o.end = func() {
		o.control.stop()
		o.startControl(listed...)
	}
	return o
}

func (s *server) kill() {
	s.signal(syscall.SIGKILL)
	s.exits(-1)
}

// dump ends a server, and returns its log with the stacks of its goroutines.
func (s *server) dump() string {
	_ = s.Process.Signal(syscall.SIGQUIT) // If it has ended already, its exit says how.
	return fmt.Sprintf("%v\n%s", s.Wait(), &s.stderr)
}

// run starts a task on the host.
func (o *outage) run(status int, args ...string) *process {
	o.t.Helper()
	return o.recoup(status, append([]string{"run", "--host", o.host, "--json"}, args...)...)
}

// awaitNoLeaseOnHost reads the host's table from disk, since a call might be what makes it tidy up.
func (o *outage) awaitNoLeaseOnHost() {
	o.t.Helper()
	var table []byte
	isEmpty := func() bool {
		table, _ = os.ReadFile(o.hostState + "/executor/leases.json")
		return strings.Contains(string(table), `"data":{}`)
	}
	if testenv.ComesToHold(isEmpty) {
		return
	}
	o.t.Errorf("the host still has a lease:\n%s\nThe tasks are:\n%v", table, o.tasks())
	if o.hostServer != nil {
		o.t.Log("The host:", o.hostServer.dump())
	}
	o.t.Fatal("The control plane:", o.control.dump())
}

// wantFreeSlot wants the host to take another task, which its limit of agents would else keep in line.
func (o *outage) wantFreeSlot() {
	o.t.Helper()
	o.promptly(0, "run", "say my turn", "--host", o.host).printed("\nmy turn\n")
}

// awaitExit waits for the end of the process whose id is in a file.
func awaitExit(t testing.TB, pidFile string) {
	t.Helper()
	pid := strings.TrimSpace(string(testenv.Must(os.ReadFile(pidFile))(t)))
	testenv.Eventually(t, "the process in "+filepath.Base(pidFile)+" has ended", func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}
