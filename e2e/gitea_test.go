package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/giteaserver"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const giteaShop = "/repos/boss/shop"

// team is a Gitea on which boss has a project. dev and mate may write to it, and stranger may not.
type team struct {
	*giteaserver.Server
	// user is the one who runs Recoup, in a clone.
	*user
}

func newTeam(t *testing.T, login string) team {
	g := giteaserver.Start(t, "boss", "dev", "mate", "stranger")
	u := newUser(t, `printf 'one\ntwo\nthree\n' >f; mkdir .gitea
		printf '\357\273\277## Description\r\n\r\n## How was it tested?\r\n\r\n- [ ] I have read the rules\r\n' >.gitea/PULL_REQUEST_TEMPLATE.md`)
	g.Call("boss", http.MethodPost, "/user/repos", `{"name": "shop", "default_branch": "main"}`)
	for _, writer := range []string{"dev", "mate"} {
		g.Call("boss", http.MethodPut, giteaShop+"/collaborators/"+writer, `{"permission": "write"}`)
	}
	u.sh("git push -q " + g.GitURL("boss", "boss/shop") + " main; git clone -q " + g.GitURL("mate", "boss/shop") + " ../mate")
	testenv.Eventually(t, "Gitea has seen the push", func() bool { return !giteaserver.Get[struct{ Empty bool }](g, "boss", giteaShop).Empty })
	u.env = u.env.With("GITEA_URL="+g.URL, "GITEA_TOKEN="+g.Tokens[login], "RECOUP_AGENT=cmd:testagent", "RECOUP_PR_POLL=200ms")
	return team{g, u}
}

type giteaPull struct {
	Title, Body string
	Draft       bool
	Head, Base  struct {
		Sha, Label string
		Repo       struct {
			FullName string `json:"full_name"`
		}
	}
}

func (tm team) pull() giteaPull {
	return giteaserver.Get[giteaPull](tm.Server, "boss", giteaShop+"/pulls/1")
}

// fileAtHead returns a file of the pull request, or what git says if there is none.
func (tm team) fileAtHead(name string) string {
	return tm.sh("cd ../mate; git fetch -q origin refs/pull/1/head; git show FETCH_HEAD:" + name + " 2>&1 || :")
}

func (tm team) awaitFile(name, want string) {
	tm.t.Helper()
	defer func() {
		if tm.t.Failed() {
			tm.t.Log(tm.tasks())
		}
	}()
	testenv.Eventually(tm.t, fmt.Sprintf("the pull request has %q in %s", want, name), func() bool { return tm.fileAtHead(name) == want })
}

func (tm team) report(commit, check, state, description string) {
	tm.Call("boss", http.MethodPost, giteaShop+"/statuses/"+commit, fmt.Sprintf(`{"context": %q, "state": %q, "description": %q}`, check, state, description))
}

func (tm team) comment(login, body string) {
	tm.Call(login, http.MethodPost, giteaShop+"/issues/1/comments", fmt.Sprintf(`{"body": %q}`, body))
}

func (tm team) replies() (bodies []string) {
	for _, c := range giteaserver.Get[[]struct{ Body string }](tm.Server, "boss", giteaShop+"/issues/1/comments") {
		if strings.HasPrefix(c.Body, "<!-- recoup") {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

// awaitFollow waits until the user's one task says this of its pull request.
func (u *user) awaitFollow(message string) (task *launchv1.Task) {
	u.t.Helper()
	defer func() {
		if u.t.Failed() {
			u.t.Log(task)
		}
	}()
	testenv.Eventually(u.t, "it "+message, func() bool {
		if all := u.tasks(); len(all) > 0 {
			task = all[0]
		}
		return strings.Contains(task.GetFollow().GetMessage(), message)
	})
	return task
}

func (u *user) prompts() string {
	return string(testenv.Must(os.ReadFile(u.env.Get("AGENT_LOG")))(u.t))
}

func wantParts(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("%s lacks %q, or has it out of order:\n%s", what, part, text)
			return
		}
	}
}

func TestAPullRequestIsSeenThroughOnGitea(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, "dev")
	tm.sh("git remote add origin " + tm.GitURL("dev", "boss/shop") + "; git fetch -q origin; git branch -qu origin/main")
	testenv.Sh(t, tm.home, `mkdir -p .config/recoup; echo 'branch: "dev/{title}"' >.config/recoup/config.yaml`)
	tm.env = tm.env.With("DEPLOY_TOKEN=hunter2hunter2")
	const fixer = `if grep -q '<<<<' f; then printf 'mine and theirs\ntwo\nthree\n' >f; else cp "$RECOUP_BRIEF_FILE" ~/brief; echo fixed >lint; fi`
	run := tm.command("recoup", "run", "sh sed -i s/one/mine/ f\nsay It is mine, @boss. hunter2hunter2", "--gate", "grep -q mine f", "--with", fixer,
		"--push", "--until-merged", "--yes").start()
	id := tm.awaitFollow("no check has reported").GetId()
	pr := tm.pull()
	wantParts(t, "the body", pr.Body, "## Description", "sed -i", "```\nIt is mine, @boss. [redacted]", "## How was it tested?", "grep -q mine f", "It passed", "- [ ] I have read")
	if pr.Head.Label != "dev/sh-sed-i-s-one-mine-f" || strings.Contains(pr.Body, "hunter2") {
		t.Errorf("the pull request is %+v", pr)
	}

	// A red check waits for the rest. The local gate is green, and one that is red on main is left alone.
	tm.report(pr.Base.Sha, "nightly", "failure", "always broken")
	tm.report(pr.Head.Sha, "build", "pending", "")
	tm.report(pr.Head.Sha, "nightly", "failure", "always broken")
	tm.report(pr.Head.Sha, "lint", "failure", "a tab is missing, hunter2hunter2")
	tm.awaitFollow("waits for 1 check")
	tm.report(pr.Head.Sha, "build", "success", "")
	tm.awaitFile("lint", "fixed")
	brief := tm.sh("cat " + tm.home + "/brief")
	if wantParts(t, "the brief", brief, "failed in CI", "=== lint", "a tab is missing"); strings.Contains(brief, "nightly") || strings.Contains(brief, "hunter2hunter2") {
		t.Errorf("the brief is %s", brief)
	}
	tm.awaitFollow("no check has reported")
	tm.report(tm.pull().Head.Sha, "nightly", "failure", "always broken")
	tm.awaitFollow("red on main too")

	// A review, and the daemon is killed between its push and its answer, or just after.
	tm.comment("stranger", "sh touch evil")
	tm.awaitWithheld("its author has no write access")
	tm.Call("mate", http.MethodPost, giteaShop+"/pulls/1/reviews", `{"event": "REQUEST_CHANGES", "body": "Nearly.",
		"comments": [{"path": "f", "new_position": 1, "body": "sh echo renamed >>name\nsay Renamed it."}]}`)
	tm.awaitFile("name", "renamed")
	tm.killDaemon()
	testenv.Eventually(t, "the review is answered", func() bool { return len(tm.tasks()) > 0 && len(tm.replies()) > 0 })
	wantParts(t, "the reply", tm.replies()[0], tm.pull().Head.Sha, "Renamed it.")
	wantParts(t, "the prompt", tm.prompts(), "Address the review", "Nearly.")
	wantParts(t, "the prompt", tm.prompts(), "on `f`, line 1", "echo renamed", "+mine")

	// Somebody pushes to the branch, and main moves on with a conflict, while the daemon is down.
	tm.killDaemon()
	theirs := tm.sh("cd ../mate; git fetch -q; git switch -q " + pr.Head.Label + "; echo mate >m; git add m; git commit -qm mate; git push -q 2>/dev/null; git rev-parse HEAD")
	tm.sh("cd ../mate; git switch -q main; sed -i s/one/theirs/ f; git commit -qam theirs; git push -q")
	watch := tm.command("recoup", "task", "watch", id).start()
	tm.awaitFile("f", "mine and theirs\ntwo\nthree")
	tm.sh("cd ../mate; git merge-base --is-ancestor " + theirs + " FETCH_HEAD")

	tm.awaitFollow("no check has reported")
	tm.report(tm.pull().Head.Sha, "build", "success", "")
	tm.awaitFollow("waits for a merge, with 1 green check")
	wantParts(t, "the task", tm.recoup(0, "task", "show", id).stdout.String(), "follows its pull request", "/boss/shop/pulls/1", "green build", "stranger: sh touch evil")
	testenv.Eventually(t, "it is merged", func() bool {
		_, ok := tm.Try("boss", http.MethodPost, giteaShop+"/pulls/1/merge", `{"Do": "merge"}`)
		return ok
	})
	watch.exits(0).printed("pulls/1 was merged")
	run.exits(0)
	if prompts := tm.prompts(); len(tm.replies()) != 1 || strings.Count(prompts, "Address the review") != 1 || strings.Contains(prompts, "evil") {
		t.Errorf("the replies are %q, and the agent was told %s", tm.replies(), prompts)
	}
	if local := tm.sh("git log --format=%s main"); local != "first" {
		t.Errorf("the user's main has moved: %s", local)
	}
}

func (u *user) awaitWithheld(why string) {
	u.t.Helper()
	testenv.Eventually(u.t, "a comment is withheld, since "+why, func() bool { return strings.Contains(u.tasks()[0].GetFollow().String(), why) })
}

func TestAForksPullRequestIsOnItsParentOnGitea(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, "stranger")
	tm.Call("stranger", http.MethodPost, giteaShop+"/forks", `{}`)
	tm.sh("git remote add origin " + tm.GitURL("stranger", "stranger/shop") + "; git fetch -q origin; git branch -qu origin/main")
	id := tm.recoup(0, "run", "sh sed -i s/one/mine/ f", "--json").task().GetId()
	push := tm.command("recoup", "task", "push", id, "--until-merged", "--draft").start()
	tm.awaitFollow("no check has reported")
	pr := tm.pull()
	if !pr.Draft || pr.Head.Repo.FullName != "stranger/shop" {
		t.Errorf("the pull request is %+v", pr)
	}

	// Gitea tells who may write only to an admin, and a draft never merges, conflict or not.
	tm.comment("mate", "sh echo asked >asked")
	tm.awaitFile("asked", "asked")

	// A forced push by somebody else is taken as it is: what it has dropped does not come back.
	tm.awaitFollow("no check has reported")
	tm.sh("cd ../mate; git switch -q --detach " + pr.Head.Sha + "; git commit -q --amend -m reworded; git push -qf " + tm.GitURL("stranger", "stranger/shop") + " HEAD:" + pr.Head.Label)
	push.prints("has taken in what was pushed")
	tm.comment("mate", "sh echo again >again")
	tm.awaitFile("again", "again")
	if log := tm.sh("cd ../mate; git log --format=%s FETCH_HEAD"); log != "Address the review by mate\nreworded\nfirst" {
		t.Errorf("the branch has %s", log)
	}

	// The clone has no remote for the parent, whose main now conflicts. The agent cannot resolve that, and Recoup then only watches.
	tm.sh("cd ../mate; git switch -q main; sed -i s/one/theirs/ f; git commit -qam theirs; git push -q")
	push.exits(1).printed("merge_conflict")
	tm.awaitFollow("waits for you")
	tm.Call("boss", http.MethodPatch, giteaShop+"/pulls/1", `{"state": "closed"}`)
	tm.awaitFollow("was closed without a merge")
}
