//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/host/npmregistry"
	"github.com/recoup/recoup/internal/testenv"
)

// target is a host as a test has it.
type target struct {
	*user
	// host is for --host, and home is the host's, where the test can see it too.
	host, home string
	// shell is the command that runs a script there.
	shell []string
}

// toolsScript fills the folder $1 with links to all that a host has: a shell, git,
// Node.js and npm, and the test's own programs.
func toolsScript(t *testing.T) string {
	npx := testenv.Must(filepath.Abs("node/node_modules/npm11/bin/npx-cli.js"))(t)
	if _, err := os.Stat(npx); err != nil {
		testenv.Missing(t, "npm 11; run `npm install --prefix e2e/node`")
	}
	return fmt.Sprintf(`mkdir -p $1/base $1/node; ln -s %s %s %s %s %s/test* $1/base/; ln -s %s $1/node/; ln -s %s $1/node/npx`,
		testenv.Need(t, "sh"), testenv.Need(t, "git"), testenv.Need(t, "git-upload-pack"), testenv.Need(t, "env"), binDir, testenv.Need(t, "node"), npx)
}

// daemon starts a server that ends with the test, or with its process.
func daemon(t testing.TB, ready func() bool, argv ...string) {
	t.Helper()
	var log output
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	testenv.Must(0, cmd.Start())(t)
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if _, _ = cmd.Process.Wait(); t.Failed() {
			t.Logf("%.3000s", log.String())
		}
	})
	testenv.Eventually(t, argv[0]+" is ready", ready)
}

// socketDir is for sockets, whose paths must be short.
func socketDir(t testing.TB) string {
	dir := testenv.Must(os.MkdirTemp("", "s"))(t) //nolint:usetesting // t.TempDir's has the test's name in it.
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func needRoot(t *testing.T, why string) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, "+why)
	}
}

// wrap puts a program on the user's PATH that notes its process id, and runs the real one.
func (u *user) wrap(program, args string) {
	u.sh(fmt.Sprintf(`mkdir -p %[1]s/wrap; printf '#!/bin/sh\necho $$ >>%[1]s/connections\nexec %[2]s %[3]s "$@"\n' >%[1]s/wrap/%[4]s; chmod +x %[1]s/wrap/*`,
		u.home, testenv.Need(u.t, program), args, program))
	u.env = u.env.With("PATH=" + u.home + "/wrap:" + u.env.Get("PATH"))
}

func localTarget(t *testing.T) *target {
	u := newUser(t, "")
	u.sh("set -- " + u.home + "/tools; " + toolsScript(t))
	u.env = slices.DeleteFunc(u.env, npmregistry.IsNPMVariable).With("PATH=" + u.home + "/first:" + u.home + "/tools/node:" + u.env.Get("PATH"))
	return &target{user: u, host: "local", home: u.home, shell: []string{"sh", "-c"}}
}

// sshTarget has a chatty .bashrc, and a node that only an interactive login shell knows of.
func sshTarget(t *testing.T) *target {
	needRoot(t, "for sshd")
	sshd := testenv.Need(t, "/usr/sbin/sshd")
	u, dir := newUser(t, ""), testenv.Dir(t)
	free := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address := free.Addr().String()
	free.Close()
	testenv.Sh(t, dir, fmt.Sprintf(`set -- $PWD/tools; %s; mkdir -p home /run/sshd
		ssh-keygen -qN '' -t ed25519 -f host; ssh-keygen -qN '' -t ed25519 -f user
		printf 'printf "Welcome, with no newline"\ncase $- in *i*) PATH=%%s;; esac\n' $PWD/home/first:$1/node:$1/base >home/.bashrc
		echo '. ~/.bashrc' >home/.bash_profile
		printf '%%s\n' 'ListenAddress %s' "HostKey $PWD/host" "AuthorizedKeysFile $PWD/user.pub" 'StrictModes no' 'PidFile none' "SetEnv HOME=$PWD/home PATH=$1/base" >sshd.conf
		echo 'KexAlgorithms curve25519-sha256' >>sshd.conf # The default one takes much longer, at every connection.
		echo "box $(cat host.pub)" >known
		printf '%%s\n' 'Host box' 'HostKeyAlias box' 'Host *' 'HostName 127.0.0.1' 'Port %s' "IdentityFile $PWD/user" "UserKnownHostsFile $PWD/known" 'RemoteCommand false' >ssh.conf`,
		toolsScript(t), address, address[strings.IndexByte(address, ':')+1:]))
	daemon(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, sshd, "-D", "-e", "-f", dir+"/sshd.conf")
	u.wrap("ssh", "-F "+dir+"/ssh.conf")
	home := dir + "/home"
	t.Cleanup(func() {
		tearDown(u.env, t.Error)
		tearDown(u.env.With("RECOUP_HOME="+home+"/.local/state/recoup-host"), t.Error)
	})
	return &target{user: u, host: "ssh://box", home: home, shell: []string{"env", "-i", "HOME=" + home, "PATH=" + dir + "/tools/node:" + dir + "/tools/base", "sh", "-c"}}
}

// dockerEngine starts an engine in namespaces of its own, with the image "host"
// made of this machine's programs, and returns its address.
func dockerEngine(t *testing.T) string {
	needRoot(t, "for dockerd")
	testenv.Need(t, "docker")
	dir := socketDir(t)
	address := "unix://" + dir + "/sock"
	daemon(t, func() bool { return exec.Command("docker", "-H", address, "version").Run() == nil },
		"unshare", "-n", "-m", "sh", "-ec", fmt.Sprintf(`ip link set lo up; cd %s; echo {} >conf; exec %s --config-file conf -H %s --data-root $PWD/data --exec-root $PWD/run \
			--pidfile $PWD/pid --bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --shutdown-timeout 1`, dir, testenv.Need(t, "dockerd"), address))
	testenv.Sh(t, dir, fmt.Sprintf(`set -- $PWD/image/tools; %s; mkdir -p image/tmp image/root
		programs=$(readlink -f $1/*/* /bin/sh); libraries=$(ldd $programs 2>/dev/null | grep -o '/[^ ]*\.so[^ ]*' | sort -u)
		tar -cf image.tar -C image .
		files=$({ readlink $1/*/* | grep -v npx; echo /bin/sh; echo /usr/bin/env; } | sort -u) # Docker refuses a path that comes twice.
		tar -rf image.tar -h --hard-dereference $files $libraries $(dirname $(readlink $1/node/npx))/.. --transform 's|/bin/\.\.||' -P 2>/dev/null
		docker -H %s import -c 'ENV PATH=/tools/node:/tools/base' image.tar host`, toolsScript(t), address))
	return address
}

func dockerTarget(engine string) func(*testing.T) *target {
	return func(t *testing.T) *target {
		u, home := newUser(t, ""), testenv.Dir(t)
		u.wrap("docker", "-H "+engine)
		name := strings.TrimSpace(u.command("docker", "run", "-d", "--init", "--network=none", "-v", home+":"+home, "-e", "HOME="+home,
			"-e", "PATH="+home+"/first:/tools/node:/tools/base", "host", "node", "-e", "setInterval(() => {}, 1e9)").start().exits(0).stdout.String())
		t.Cleanup(func() { _ = exec.Command("docker", "-H", engine, "rm", "-f", name).Run() })
		return &target{user: u, host: "docker://" + name, home: home, shell: []string{"docker", "exec", "-i", name, "sh", "-c"}}
	}
}
