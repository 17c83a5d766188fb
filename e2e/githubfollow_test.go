package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

// newForkUser is logged in only through gh. Their clone tracks acme/shop and pushes to their fork, both
// through an ssh alias. A stand-in for ssh serves those from folders, so that nothing leaves the machine.
func newForkUser(t *testing.T) (*user, *reviewHub) {
	ssh := testenv.Need(t, "ssh")
	u := newUser(t, "echo main >f")
	u.sh(fmt.Sprintf(`home=%s; mkdir -p $home/bin $home/.config/recoup
		git clone -q --bare . $home/acme/shop.git; git clone -q --bare . $home/dev/shop.git
		printf 'Host work\n  HostName github.com\n' >$home/ssh_config
		printf '#!/bin/sh\ncase " $* " in *" -G -- "*) exec %s -F ~/ssh_config "$@";; esac\nfor last; do :; done; cd; exec sh -c "$last"\n' >$home/bin/ssh
		printf '#!/bin/sh\ncase "$*" in "auth token --hostname 127.0.0.1:"*) echo from-gh;; *) exit 1;; esac\n' >$home/bin/gh
		chmod +x $home/bin/*
		echo 'review_bots: [helper]' >$home/.config/recoup/config.yaml
		git remote add origin work:dev/shop.git; git remote add upstream hub:acme/shop.git; git config url.git@work:.insteadOf hub:
		git update-ref refs/remotes/upstream/main main; git branch -qu upstream/main`, u.home, ssh))
	hub, api := newReviewHub(t, filepath.Join(u.home, "dev", "shop.git"))
	u.env = u.env.Without("GH_TOKEN", "GITHUB_TOKEN", "GIT_SSH_COMMAND").With("GITHUB_API_URL="+api, "RECOUP_AGENT=cmd:testagent", "RECOUP_PR_POLL=200ms",
		"GIT_SSH_VARIANT=simple", "PATH="+filepath.Join(u.home, "bin")+string(filepath.ListSeparator)+u.env.Get("PATH"))
	return u, hub
}

func (h *reviewHub) await(what string, holds func() bool) {
	h.t.Helper()
	testenv.Eventually(h.t, what, func() (held bool) {
		h.with(func() { held = holds() })
		return held
	})
}

// beforeNextRead makes a change just before the hub next answers for a path, and waits for that.
func (h *reviewHub) beforeNextRead(path string, change func()) {
	h.t.Helper()
	h.with(func() {
		h.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, path) {
				change()
				h.intercept = nil
			}
			return false
		}
	})
	h.await("Recoup reads "+path, func() bool { return h.intercept == nil })
}

func (h *reviewHub) filesOfHead() (files string) {
	h.with(func() { files = testenv.Sh(h.t, h.headRepo, "git ls-tree --name-only "+h.head()+" | xargs") })
	return files
}

func TestRedChecksOnGitHub(t *testing.T) {
	t.Parallel()
	u, hub := newForkUser(t)
	run := u.command("recoup", "run", "write f mine", "--push", "--draft", "--until-merged", "--with", `cat "$RECOUP_BRIEF_FILE" >~/brief; echo $$ >fix`).start()
	u.awaitFollow("no check has reported")
	hub.with(func() {
		if head := string(hub.opened["head"]); !strings.HasPrefix(head, `"dev:recoup/`) || string(hub.opened["draft"]) != "true" {
			t.Errorf("it was opened as %s", hub.opened)
		}
	})
	if upstream := u.sh("git -C " + u.home + "/acme/shop.git branch"); upstream != "* main" {
		t.Errorf("the parent has %s", upstream)
	}

	// What looks flaky is run once more. The red job is on the second page.
	green := []hubJob{{id: 1, conclusion: "success"}, {id: 2, conclusion: "skipped"}}
	hub.setJobs(append(green, hubJob{id: 3, conclusion: "failure", log: "read ECONNRESET"})...)
	u.awaitFollow("second run of job 3")
	hub.setJobs(append(green, hubJob{id: 13, conclusion: "failure", log: "ECONNRESET \x1b[31mwant 2, got 1\n##[error]exit 1\nPost job cleanup.\nchatter"})...)

	// With no --yes, the fix waits for a person, and nothing is pushed.
	wantParts(t, "the summary", run.exits(3).stdout.String(), "recovery confirm")
	waiting := u.tasksIn("awaiting_confirmation")[0]
	brief := u.sh("cat " + u.home + "/brief")
	if wantParts(t, "the brief", brief, "=== job 3", "Its own title", "f:3: failure: an annotation", "want 2, got 1"); len(brief) > 20<<10 || strings.Contains(brief, "chatter") {
		t.Errorf("the brief has %d bytes, and ends with %s", len(brief), brief[len(brief)-2000:])
	}
	hub.with(func() {
		if hub.reruns != 1 || len(hub.jobs[hub.head()]) == 0 {
			t.Errorf("there were %d reruns, and the head is %s", hub.reruns, hub.head())
		}
	})
	u.recoup(0, "recovery", "confirm", waiting.GetRunId())
	hub.await("the fix is pushed", func() bool { return len(hub.jobs[hub.head()]) == 0 })
	u.awaitFollow("no check has reported")

	// A token that cannot read check runs still sees Actions. After the third fix it gives up.
	hub.with(func() {
		hub.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			isRefused := strings.Contains(r.URL.Path, "check-runs")
			if isRefused {
				http.Error(w, `{"message": "Resource not accessible by personal access token"}`, http.StatusForbidden)
			}
			return isRefused
		}
	})
	u.recoup(0, "task", "push", waiting.GetId(), "--until-merged", "--yes", "--detach")
	watch := u.command("recoup", "task", "watch", waiting.GetId()).start()
	for range 3 {
		var red string
		hub.with(func() { red = hub.head() })
		hub.setJobs(hubJob{id: 4, conclusion: "failure", log: "still wrong"})
		hub.await("a fix is pushed", func() bool { return hub.head() != red })
	}
	hub.setJobs(hubJob{id: 4, conclusion: "failure", log: "still wrong"})
	wantParts(t, "the summary", watch.exits(1).stdout.String(), "needs you", "still red after 3 fixes in a row", "red job 4", "cannot read the checks of apps")
}

func TestReviewsAndOutagesOnGitHub(t *testing.T) {
	t.Parallel()
	u, hub := newForkUser(t)
	id := u.recoup(0, "run", "write f mine", "--json").task().GetId()
	u.recoup(0, "task", "push", id, "--until-merged", "--detach")
	hub.await("a poll costs no quota", func() bool { return hub.unchanged > 0 })

	// A poll reads the pull request first, and then one list after another. So this one sees all of these.
	hub.beforeNextRead("pulls/1", func() {
		hub.say("issues/1/comments", "reader", "sh touch by-reader", "")
		hub.say("issues/1/comments", "spam[bot]", "sh touch by-bot", "")
		hub.say("issues/1/comments", "helper[bot]", "sh touch by-helper", "")
		hub.say("pulls/1/reviews", "mate", "sh touch by-approval", `, "state": "APPROVED"`)
		hub.say("pulls/1/reviews", "dev", "", `, "state": "PENDING"`)
		hub.say("pulls/1/comments", "dev", "sh touch by-draft", `, "pull_request_review_id": 2`)
		hub.say("pulls/1/comments", "mate", "sh touch by-mate", `, "pull_request_review_id": 1, "path": "f", "line": null, "original_line": 7, "diff_hunk": "+mine"`)
	})
	hub.await("the review is answered", func() bool { return len(hub.replies) > 0 })
	if files := hub.filesOfHead(); files != "by-helper by-mate f" {
		t.Errorf("the branch has %s", files)
	}
	wantParts(t, "the prompt", u.prompts(), "From `mate`, on `f`, line 7", "+mine")

	// Neither an outage nor a limit is a verdict, and a limit is obeyed.
	hub.with(func() {
		hub.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(http.StatusBadGateway)
			return true
		}
	})
	u.awaitFollow("it answered 502")
	var limitedUntil time.Time
	hub.with(func() {
		hub.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			if !limitedUntil.IsZero() {
				if time.Now().Before(limitedUntil) {
					t.Error("it called again during the limit")
				}
				return false
			}
			limitedUntil = time.Now().Add(3 * time.Second)
			w.Header().Set("Retry-After", "3")
			http.Error(w, `{"message": "You have exceeded a secondary rate limit."}`, http.StatusForbidden)
			return true
		}
	})
	hub.await("it meets the limit", func() bool { return !limitedUntil.IsZero() })
	u.awaitFollow("no check has reported")

	// Only a rebase that the user asks for is forced.
	u.sh("echo later >g; git add g; git commit -qm later; git push -q " + u.home + "/acme/shop.git main")
	u.recoup(0, "task", "sync", id, "--rebase")
	testenv.Eventually(t, "the rebase is pushed", func() bool { return hub.filesOfHead() == "by-helper by-mate f g" })

	hub.with(func() { hub.merged = true })
	u.recoup(0, "task", "watch", id).printed("pull/1 was merged")
	hub.with(func() {
		if merges := testenv.Sh(t, hub.headRepo, "git rev-list --merges "+hub.head()); len(hub.replies) != 1 || merges != "" {
			t.Errorf("the replies are %q, and the merges %q", hub.replies, merges)
		}
	})
}

func TestACommentThatAPollHasJustMissedGetsTheNextRound(t *testing.T) {
	t.Parallel()
	u, hub := newForkUser(t)
	u.recoup(0, "run", "write f mine", "--push", "--until-merged", "--detach")

	// The poll has read the general comments by now.
	hub.beforeNextRead("pulls/1/comments", func() {
		hub.say("issues/1/comments", "mate", "sh touch missed", "")
		hub.say("pulls/1/comments", "mate", "sh touch seen", `, "path": "f", "line": 1`)
	})
	hub.await("both are answered", func() bool { return len(hub.replies) == 2 })
	if files := hub.filesOfHead(); files != "f missed seen" {
		t.Errorf("the branch has %s", files)
	}
	prompts := u.prompts()
	wantParts(t, "the prompts", prompts, "Address the review", "touch seen", "Address the review", "touch missed")
	if strings.Count(prompts, "sh touch") != 2 {
		t.Errorf("a comment was sent twice:\n%s", prompts)
	}
}

func TestALeaseKeepsWhatOthersPushedAfterARebase(t *testing.T) {
	t.Parallel()
	u, hub := newForkUser(t)
	task := u.recoup(0, "run", "write f mine", "--push", "--json").task()
	u.sh("echo later >g; git add g; git commit -qm later")
	u.recoup(0, "task", "sync", task.GetId(), "--rebase")
	branch := task.GetSources()[0].GetCheckout().GetRemoteBranch()
	theirs := testenv.Sh(t, hub.headRepo, fmt.Sprintf("git update-ref refs/heads/%s $(git commit-tree -p %[1]s -m theirs %[1]s^{tree}); git rev-parse %[1]s", branch))
	u.recoup(1, "task", "push", task.GetId()).printed("never forced")

	u.recoup(0, "task", "push", task.GetId(), "--until-merged", "--detach")
	u.awaitFollow("no check has reported")
	testenv.Sh(t, hub.headRepo, fmt.Sprintf("git merge-base --is-ancestor %s %s; git cat-file -e %[2]s:g", theirs, branch))
	u.recoup(0, "task", "stop", task.GetId())
	u.awaitFollow("the task was stopped")
}
