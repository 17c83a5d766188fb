//go:build realagents && linux

package e2e

import (
	"flag"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const insideVariable = "E2E_LOOPBACK_ONLY"

func insideNamespace() bool { return os.Getenv(insideVariable) != "" }

// rerunInsideNamespace runs the test again in a process that has no network
// but loopback. Real agents call home, whatever model they are pointed at.
func rerunInsideNamespace(t *testing.T, env ...string) {
	t.Helper()
	runInsideNamespace(t, t.Output(), env, "-test.v", "-test.run="+patternFor(t))
}

// rebenchInsideNamespace is rerunInsideNamespace for a benchmark. The other process prints the results.
func rebenchInsideNamespace(b *testing.B, env ...string) {
	b.Helper()
	rounds := flag.Lookup("test.benchtime").Value.String()
	// What -bench says of the levels below this one holds there too.
	asked := strings.Split(flag.Lookup("test.bench").Value.String(), "/")
	depth := strings.Count(b.Name(), "/") + 1
	levels := append([]string{patternFor(b)}, asked[min(depth, len(asked)):]...)
	runInsideNamespace(b, os.Stdout, env, "-test.run=^$", "-test.bench="+strings.Join(levels, "/"), "-test.benchtime="+rounds)
	b.SkipNow()
}

func patternFor(t testing.TB) string {
	var levels []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		levels = append(levels, "^"+regexp.QuoteMeta(name)+"$")
	}
	return strings.Join(levels, "/")
}

func runInsideNamespace(t testing.TB, output io.Writer, env []string, flags ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], flags...)
	cmd.Env = append(append(os.Environ(), env...), insideVariable+"=1")
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := cmd.Run(); err != nil {
		t.Fatalf("in a network namespace: %v", err)
	}
}

// raiseLoopback brings up the one interface of a new namespace.
func raiseLoopback(t testing.TB) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	interfaces, err := net.Interfaces()
	check(err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 {
			t.Fatalf("%s is up, so this is no new namespace; unset %s", i.Name, insideVariable)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	check(err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	check(err)
	request.SetUint16(unix.IFF_UP)
	check(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
