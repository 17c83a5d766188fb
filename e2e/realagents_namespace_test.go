//go:build realagents && linux

package e2e

import (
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
	var levels []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		levels = append(levels, "^"+regexp.QuoteMeta(name)+"$")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run="+strings.Join(levels, "/"))
	cmd.Env = append(append(os.Environ(), env...), insideVariable+"=1")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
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
func raiseLoopback(t *testing.T) {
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
