//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

// isUnreachable wants a launch to fail with the texts, and returns the task's id.
func (h *target) isUnreachable(texts ...string) string {
	h.t.Helper()
	failed := h.run(1, "say It works", "--agent", "cmd:testagent").task()
	wantFailure(h.t, failed, apierr.HostUnreachable, texts...)
	wantActions(h.t, failed, "retry")
	return failed.GetId()
}

func (h *target) refusesAStranger() {
	h.host = "ssh://stranger"
	id := h.isUnreachable("not trusted", "Host key verification failed")
	if tries := strings.Fields(h.sh("cat " + h.user.home + "/connections")); len(tries) != 1 {
		h.t.Errorf("ssh was run %d times, want once", len(tries))
	}
	h.recoup(0, "task", "rm", id)
}

func (h *target) findsNode() {
	h.sh("cd " + h.home + "; mv .bash_profile profile; echo PATH=/nowhere >.bash_profile")
	h.recoup(0, "task", "rm", h.isUnreachable("has no Node.js"))
	id := h.isUnreachable("has no Node.js")

	// This login also says what PATH was, and leaves a job that holds its output for as long as the test lasts.
	h.sh(`cd ` + h.home + `; cat profile - >.bash_profile <<-'END'
		echo; echo PATH=/nowhere
		node -e 'setInterval(() => fs.existsSync(process.env.HOME) || process.exit(), 100)' &
		END`)
	h.recoup(0, "task", "recover", id, "retry").printed("\nIt works\n")
}

func (h *target) needsABinary() {
	// Node.js is what says which platform a host is.
	h.sh(`cd ` + h.home + `; echo 'Object.defineProperty(process, "arch", {value: "s390x"})' >arch.js; echo 'export NODE_OPTIONS=--require=$HOME/arch.js' >>.bashrc
		cd ` + h.user.home + `; mkdir -p .config/recoup; echo 'hosts: {far: {address: "ssh://box", binary: ~/far}}' >.config/recoup/config.yaml`)
	h.isUnreachable("is linux/s390x and this recoup is for linux/"+runtime.GOARCH, "`binary` in the settings file")

	h.host = "far"
	id := h.isUnreachable(h.user.home + "/far: no such file")
	h.sh("echo junk >" + h.user.home + "/far")
	wantFailure(h.t, h.recoup(1, "task", "recover", id, "retry", "--json").task(), apierr.HostUnreachable, "build its `binary`")
	// Connecting now takes longer than a launch waits for a host that is gone.
	h.sh(`echo "` + testenv.Need(h.t, "sleep") + ` 1" >>` + h.home + "/.bashrc")
	h.sh("cp " + filepath.Join(binDir, "recoup") + " " + h.user.home + "/far")
	h.recoup(0, "task", "recover", id, "retry").printed("\nIt works\n")
}

func (h *target) followsSSHSettings() {
	dir := socketDir(h.t)
	daemon(h.t, func() bool {
		_, err := os.Stat(dir + "/agent")
		return err == nil
	}, testenv.Need(h.t, "ssh-agent"), "-D", "-a", dir+"/agent")
	h.env, h.host = h.env.With("SSH_AUTH_SOCK="+dir+"/agent"), "ssh://behind"
	h.sh("ssh-keygen -qN '' -t ed25519 -C forwarded-key -f " + dir + "/key; SSH_AUTH_SOCK=" + dir + "/agent ssh-add -q " + dir + `/key
		printf '%s\n' 'Host behind' 'HostKeyAlias box' 'ProxyJump box' 'ForwardAgent yes' 'ControlMaster auto' 'ControlPath ` + dir + "/shared' >>" + h.home + "/../ssh.conf")

	listKeys := "sh " + testenv.Need(h.t, "ssh-add") + " -l"
	id := h.run(0, listKeys, "--agent", "cmd:testagent").printed("forwarded-key").task().GetId()
	if _, err := os.Stat(dir + "/shared"); err == nil {
		h.t.Error("the user's own sessions would share Recoup's connection, and end with it")
	}
	h.cut()
	h.recoup(0, "task", "prompt", id, listKeys).printed("forwarded-key")
}
