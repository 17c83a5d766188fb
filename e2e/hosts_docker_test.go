//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
)

// imageUser has hosts that are images. Their repository can be cloned from inside.
func imageUser(t *testing.T, engine string) *user {
	u := newUser(t, "")
	u.wrap("docker", "-H "+engine)
	u.sh(`cd ` + u.home + `; mkdir -p .config/recoup; echo junk >other-platform; echo 'hosts:
  box: {image: host, run_args: [--network=none, "--volume=` + u.repo + ":" + u.repo + `:ro"]}
  odd: {image: host, run_args: [--network=none], binary: ~/other-platform}
  bare: {image: host, run_args: [--network=none, --env=PATH=/tools/base]}' >.config/recoup/config.yaml`)
	return u
}

func testImageHost(t *testing.T, engine string) {
	u := imageUser(t, engine)
	containers := func() string {
		return u.command("docker", "ps", "-aq", "--filter", "label=dev.recoup.task").start().exits(0).stdout.String()
	}
	for _, repository := range []string{".", "file://" + u.repo} {
		id := u.recoup(0, "run", "write f 1", "--agent", "cmd:testagent", "--host", "box", "--repo", repository, "--json").task().GetId()
		if shown := u.recoup(0, "task", "show", id).stdout.String(); !strings.Contains(shown, "docker://recoup-"+id+", of the image host\n") {
			t.Errorf("the task is shown as\n%s", shown)
		}
		u.recoup(0, "task", "commit", id)
		u.recoup(1, "task", "rm", id).printed("would go with the container")
		u.recoup(0, "task", "pull", id, "--into", ".")
		if who := u.sh("git branch --list --format='%(authorname) %(committeremail)' '*" + id[:8] + "'"); who != "Test <test@example.com>" {
			t.Errorf("the commit is by %q", who)
		}
		if containers() == "" {
			t.Error("there is no container")
		}
		u.recoup(0, "task", "rm", id)
	}

	pointer := "write big version https://git-lfs.github.com/spec/v1 ;; sh echo oid sha256:" + strings.Repeat("a", 64) + " >>big"
	id := u.recoup(0, "run", pointer, "--agent", "cmd:testagent", "--host", "box", "--json").task().GetId()
	u.recoup(0, "task", "commit", id)
	u.recoup(0, "task", "pull", id)
	u.recoup(1, "task", "rm", id).printed("Git LFS")
	u.recoup(0, "task", "rm", id, "--force")

	id = u.recoup(0, "run", "write f 1 ;; sh git -c user.name=a -c user.email=a@example.com stash -qu", "--agent", "cmd:testagent", "--host", "box", "--json").task().GetId()
	u.recoup(1, "task", "rm", id).printed("a stash or another branch")
	u.recoup(0, "task", "prompt", id, "sh git branch side stash; git stash drop -q")
	u.recoup(1, "task", "rm", id).printed("a stash or another branch")
	u.recoup(0, "task", "prompt", id, "sh git branch -f side HEAD")
	u.recoup(0, "task", "rm", id)

	for host, advice := range map[string]string{"odd": "`binary`", "bare": "has no Node.js"} {
		failed := u.recoup(1, "run", "hi", "--agent", "cmd:testagent", "--host", host, "--json").task()
		wantFailure(t, failed, apierr.HostUnreachable, advice)
		u.recoup(0, "task", "rm", failed.GetId())
	}
	if left := containers(); left != "" {
		t.Errorf("these containers are left: %s", left)
	}
}

func testRemovedContainer(t *testing.T, engine string) {
	u := imageUser(t, engine)
	u.sh("echo 41 >answer; git add -A; git commit -qm answer; git clone -q . ../second")
	id := u.recoup(0, "run", "say hi", "--agent", "cmd:testagent", "--host", "box", "--repo", "file://"+u.repo, "--json").task().GetId()
	u.recoup(0, "task", "attach", id, "--repo", "../second")
	u.recoup(0, "task", "prompt", id, "write ../second/f 1")
	u.recoup(0, "task", "commit", id)
	u.recoup(1, "task", "detach", id, "second").printed("would go with the container")

	u.command("docker", "rm", "--force", "recoup-"+id).start().exits(0)
	u.recoup(0, "task", "prompt", id, "sh git show HEAD:answer ;; read ../second/answer").printed("Healed (worktree)", "\n41\n41\n")
	u.command("docker", "rm", "--force", "recoup-"+id).start().exits(0)
	u.recoup(0, "task", "rm", id)
}

// Once its container has gone, a pulled branch is the only copy of the work.
func testPulledWorkStays(t *testing.T, engine string) {
	u := imageUser(t, engine)
	run := func(prompt string) string {
		return u.recoup(0, "run", prompt, "--agent", "cmd:testagent", "--host", "box", "--branch", "work", "--json").task().GetId()
	}
	first := run("write f 1")
	u.recoup(0, "task", "pull", first)

	u.command("docker", "rm", "--force", "recoup-"+first).start().exits(0)
	u.recoup(0, "task", "prompt", first, "write f 2")
	u.recoup(0, "task", "pull", first)
	u.recoup(0, "task", "rm", first, "--force")

	second := run("write f 3")
	u.recoup(0, "task", "pull", second)
	u.recoup(0, "task", "rm", second, "--force")
	if got := u.sh("git show work:f work-2:f work-3:f"); got != "1\n2\n3" {
		t.Errorf("the pulled branches hold %q", got)
	}
}

func testGoneHost(h *target) {
	name := strings.TrimPrefix(h.host, "docker://")
	h.env = h.env.With("RECOUP_HOST_TIMEOUT=1s")
	id := h.run(0, "write kept 1", "--agent", "cmd:testagent").task().GetId()
	h.command("docker", "kill", name).start().exits(0)
	wantFailure(h.t, h.recoup(1, "task", "prompt", id, "read kept", "--json").task(), apierr.HostUnreachable)
	h.command("docker", "start", name).start().exits(0)
	if diff := h.recoup(0, "task", "diff", id).stdout.String(); !strings.Contains(diff, "b/kept") {
		h.t.Errorf("the diff is %s", diff)
	}
	h.recoup(0, "task", "recover", id, "retry").printed("\n1\n")
}
