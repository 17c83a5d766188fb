package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/giteaserver"
)

// follow starts a task whose pull request is followed, and returns its id.
func (tm team) follow(project string, flags ...string) string {
	tm.sh("git remote add origin " + tm.GitURL("dev", project) + "; git fetch -q origin; git branch -qu origin/main")
	tm.recoup(0, append([]string{"run", "sh echo mine >mine", "--push", "--until-merged", "--detach"}, flags...)...)
	return tm.awaitFollow("no check has reported").GetId()
}

func (tm team) merge(pull, how string) {
	testenv.Eventually(tm.t, "it is merged", func() bool {
		_, ok := tm.Try("boss", http.MethodPost, pull+"/merge", fmt.Sprintf(`{"Do": %q}`, how))
		return ok
	})
}

// signal names a file in the user's home, by which a script and its test wait for each other.
func (tm team) signal(name string) string { return filepath.Join(tm.home, name) }

func (tm team) awaitSignal(name string) {
	testenv.Eventually(tm.t, name, func() bool {
		_, err := os.Stat(tm.signal(name))
		return err == nil
	})
}

func (tm team) waitsFor(name string) string {
	return fmt.Sprintf("touch %s; until [ -e %s ]; do sleep 0.05; done", tm.signal(name), tm.signal(name+"-go"))
}

func TestRepliesAreTrueAndKeepTheUsersPromptsPrivateOnGitea(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, "dev")
	id := tm.follow("boss/shop")
	awaitReplies := func(n int) []string {
		testenv.Eventually(t, "the review is answered", func() bool { return len(tm.replies()) == n })
		tm.awaitFollow("no check has reported")
		return tm.replies()
	}

	// The user's own prompt follows a review that changes nothing.
	tm.comment("mate", "sh "+tm.waitsFor("review")+"\nsay Public answer.")
	tm.awaitSignal("review")
	tm.recoup(0, "task", "prompt", id, "sh echo own >own\nsay PRIVATE answer.", "--detach")
	tm.sh("touch " + tm.signal("review-go"))
	if reply := awaitReplies(1)[0]; !strings.Contains(reply, "has changed nothing") || !strings.Contains(reply, "Public answer.") || strings.Contains(reply, "PRIVATE") {
		t.Errorf("the reply is %s", reply)
	}

	// A review's turn fails, and the user speaks of something else.
	tm.comment("mate", "stop refusal")
	tm.awaitFollow("waits for you")
	tm.recoup(0, "task", "prompt", id, "say PRIVATE again.").printed("posts no reply")

	// A hook refuses the push. The reply is still owed when the following begins again.
	tm.sh("printf '#!/bin/sh\\nexit 1\\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push")
	tm.comment("mate", "sh echo asked >asked\nsay Did it.")
	tm.awaitFollow("pre-push hook refused")
	tm.sh("rm .git/hooks/pre-push")
	tm.recoup(0, "task", "push", id, "--until-merged", "--detach")
	wantParts(t, "the reply", awaitReplies(2)[1], tm.pull().Head.Sha, "Did it.")

	// The merge comes while a push is under way, and so lacks its commit.
	tm.sh(fmt.Sprintf("printf '#!/bin/sh\\n%s\\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push", tm.waitsFor("push")))
	tm.comment("mate", "sh echo late >late")
	tm.awaitSignal("push")
	tm.merge(giteaShop+"/pulls/1", "merge")
	tm.sh("touch " + tm.signal("push-go"))
	tm.awaitFollow("merged without the task's latest commits")
	tm.recoup(0, "task", "push", id, "--open-pr").printed("pulls/2")

	// A rewind cannot take back what was pushed, and the advice does not bring it back either.
	tm.recoup(0, "task", "rewind", id).printed("stays on the remote")
	tm.recoup(1, "task", "push", id).printed("--force-with-lease")
}

func TestAnOrganizationsWritersSteerOnGitea(t *testing.T) {
	t.Parallel()
	tm := newTeam(t, "dev")
	tm.Call("boss", http.MethodPost, "/orgs", `{"username": "acme"}`)
	tm.Call("boss", http.MethodPost, giteaShop+"/transfer", `{"new_owner": "acme"}`)
	for access, logins := range map[string][]string{"write": {"dev", "mate"}, "read": {"dev", "stranger"}} {
		var made struct{ ID int }
		asked := fmt.Sprintf(`{"name": %q, "permission": %[1]q, "includes_all_repositories": true, "units_map": {"repo.code": %[1]q, "repo.pulls": "write"}}`, access)
		testenv.Must(0, json.Unmarshal(tm.Call("boss", http.MethodPost, "/orgs/acme/teams", asked), &made))(t)
		for _, login := range logins {
			tm.Call("boss", http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", made.ID, login), "")
		}
	}
	tm.Call("boss", http.MethodPost, "/repos/acme/shop/branch_protections",
		`{"rule_name": "main", "enable_approvals_whitelist": true, "approvals_whitelist_username": ["stranger"]}`)
	id := tm.follow("acme/shop", "--with", "echo fixed >lint")

	// An approver's review is official, though they may only read.
	tm.Call("stranger", http.MethodPost, "/repos/acme/shop/pulls/1/reviews", `{"event": "REQUEST_CHANGES", "body": "sh touch evil"}`)
	tm.awaitWithheld("stranger")

	// The project is renamed, and its team and its owner are still heard and answered.
	const store = "/repos/acme/store"
	tm.Call("boss", http.MethodPatch, "/repos/acme/shop", `{"name": "store"}`)
	for i, login := range []string{"mate", "boss"} {
		tm.Call(login, http.MethodPost, store+"/issues/1/comments", `{"body": "say Heard."}`)
		testenv.Eventually(t, login+" is answered", func() bool {
			return len(giteaserver.Get[[]struct{}](tm.Server, "boss", store+"/issues/1/comments")) == 2*(i+1)
		})
	}
	if strings.Contains(tm.prompts(), "evil") {
		t.Errorf("the agent was told %s", tm.prompts())
	}

	// A check's name ends in its event. The merge comes while a fix for another waits.
	pr := giteaserver.Get[giteaPull](tm.Server, "boss", store+"/pulls/1")
	fail := func(commit, check string) {
		tm.Call("boss", http.MethodPost, store+"/statuses/"+commit, fmt.Sprintf(`{"context": %q, "state": "failure"}`, check))
	}
	fail(pr.Base.Sha, "ci / test (push)")
	fail(pr.Head.Sha, "ci / test (pull_request)")
	tm.awaitFollow("red on main too")
	fail(pr.Head.Sha, "lint")
	testenv.Eventually(t, "a fix waits", func() bool { return len(tm.tasksIn("awaiting_confirmation")) == 1 })
	tm.merge(store+"/pulls/1", "squash")
	tm.awaitFollow("was merged")
	tm.recoup(0, "task", "watch", id)
}
