package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const shopURL = "https://github.com/acme/shop"

type pullRequest struct {
	Head, Base, Title string
	// State is open, merged or closed.
	State string
}

// gitHub is the API for one project, whose git remote is a folder.
type gitHub struct {
	mu  sync.Mutex
	prs []pullRequest
	// status, if set, answers every request.
	status int
}

func (g *gitHub) set(status int, prs ...pullRequest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.status, g.prs = status, prs
}

func (g *gitHub) describe(i int) string {
	pr, mergedAt := g.prs[i], "null"
	if pr.State == "merged" {
		pr.State, mergedAt = "closed", `"2030-01-01T00:00:00Z"`
	}
	const project = `{"full_name": "acme/shop", "default_branch": "main"}`
	return fmt.Sprintf(`{"html_url": "%s/pull/%d", "state": %q, "merged_at": %s, "head": {"ref": %q, "repo": %s}, "base": {"ref": %q, "repo": %[6]s}}`,
		shopURL, i+1, pr.State, mergedAt, pr.Head, project, pr.Base)
}

func (g *gitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	rest, isPulls := strings.CutPrefix(r.URL.Path, "/repos/acme/shop/pulls")
	number, _ := strconv.Atoi(strings.TrimPrefix(rest, "/"))
	switch {
	case g.status != 0:
		w.WriteHeader(g.status)
	case !isPulls || r.Header.Get("Authorization") != "Bearer hub-token" || number > len(g.prs):
		http.NotFound(w, r)
	case number > 0:
		fmt.Fprint(w, g.describe(number-1))
	case r.Method == http.MethodPost:
		pr := pullRequest{State: "open"}
		_ = json.NewDecoder(r.Body).Decode(&pr)
		g.prs = append(g.prs, pr)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, g.describe(len(g.prs)-1))
	default:
		var found []string
		for i, pr := range g.prs {
			if "acme:"+pr.Head == r.FormValue("head") && (pr.State == "open") == (r.FormValue("state") == "open") {
				found = append(found, g.describe(i))
			}
		}
		fmt.Fprintf(w, "[%s]", strings.Join(found, ","))
	}
}

func newGitHubUser(t *testing.T) (*user, *gitHub) {
	u, hub := newUser(t, "echo main >f"), new(gitHub)
	server := httptest.NewServer(hub)
	t.Cleanup(server.Close)
	u.sh(`git branch release; git switch -qc feat; echo feat >f; git commit -qam feat; git switch -q main
		git clone -q --bare . ../up.git; git -C ../up.git update-ref refs/pull/1/head feat; git branch -qD feat release
		git remote add origin ` + shopURL + `.git; git config url."$(dirname $PWD)/up.git".insteadOf ` + shopURL + `.git`)
	u.env = u.env.With("GITHUB_API_URL="+server.URL, "GITHUB_TOKEN=hub-token", "RECOUP_AGENT=cmd:testagent")
	return u, hub
}

func TestThePRGate(t *testing.T) {
	t.Parallel()
	u, hub := newGitHubUser(t)
	feat := func(state string) pullRequest { return pullRequest{Head: "feat", Base: "release", State: state} }
	auto := func(status int, args ...string) *process {
		t.Helper()
		return u.recoup(status, append([]string{"run", "sh cat f", "--auto", "--json"}, args...)...)
	}

	// Open, unknown and failed look-ups launch, and so does a person.
	hub.set(0, feat("open"))
	open := auto(0, "--pr", shopURL+"/pull/1/files").printed("\nfeat\n").task()
	if s := open.GetSources()[0]; s.GetBase() != "release" || s.GetCheckout().GetBranch() != "feat" {
		t.Errorf("the pull request did not set the branches: %v", s)
	}
	for _, status := range []int{404, 403, 429} {
		hub.set(status)
		auto(0, "--pr", shopURL+"/pull/1").printed("\nfeat\n")
	}
	u.recoup(0, "daemon", "stop") // It would obey that limit for a minute.
	hub.set(0, feat("merged"), feat("open"))
	auto(0, "--repo", ".#origin/feat")
	hub.set(0, feat("merged"), feat("closed"))
	u.recoup(0, "run", "say hi", "--pr", shopURL+"/pull/1")

	held := auto(1, "--branch", "refs/remotes/origin/feat").task()
	wantFailure(t, held, apierr.PRAlreadyClosed, "pull/1 is merged", "pull/2 is closed")
	wantActions(t, held, "mark_review_done", "retry")
	if held.GetState() != launchv1.TaskState_TASK_STATE_CREATED || held.GetRootPath() != "" {
		t.Errorf("the task was launched: %v", held)
	}

	// A task that exists stays as it is, and a repeat changes nothing.
	blocked := u.recoup(1, "task", "prompt", open.GetId(), "say again", "--auto", "--json").task()
	again := u.recoup(1, "task", "prompt", open.GetId(), "say again", "--auto", "--json").task()
	again.Position = blocked.GetPosition() // That is checked in the background.
	if !proto.Equal(blocked, again) || blocked.GetState() != open.GetState() {
		t.Errorf("first %v, then %v", blocked, again)
	}

	// The action looks again, and may be repeated.
	u.recoup(0, "daemon", "stop")
	hub.set(0, feat("merged"), feat("open"))
	u.recoup(1, "task", "recover", held.GetId(), "mark_review_done").printed("open again")
	hub.set(0, feat("merged"))
	for range 2 {
		if done := u.recoup(0, "task", "recover", held.GetId(), "mark_review_done", "--json").task(); done.GetStep() != "done" || done.GetRootPath() != "" {
			t.Errorf("the task is %v", done)
		}
	}

	// Another failure offers it too, but only while GitHub answers.
	wantActions(t, u.recoup(1, "run", "hi", "--repo", ".#typo", "--pr", shopURL+"/pull/1", "--json").task(), "retry_default", "pick_base_branch", "mark_review_done")
	hub.set(500)
	wantActions(t, u.recoup(1, "run", "hi", "--repo", ".#typo", "--pr", shopURL+"/pull/1", "--json").task(), "retry_default", "pick_base_branch", "retry")
}

func TestTheWorkLands(t *testing.T) {
	t.Parallel()
	u, hub := newGitHubUser(t)
	task := u.recoup(0, "run", "write f 41", "--repo", ".#release", "--branch", "topic", "--gate", "grep 42 f", "--with", "echo 42 >f", "--yes", "--push", "--json").task()
	if got := u.sh("git -C ../up.git show topic:f"); got != "42" || task.GetSources()[0].GetPullRequest() != shopURL+"/pull/1" {
		t.Errorf("the remote has %q, and the task %v", got, task)
	}
	u.recoup(0, "task", "push", task.GetId(), "--open-pr")
	if want := []pullRequest{{Head: "topic", Base: "release", Title: "write f 41", State: "open"}}; !slices.Equal(hub.prs, want) {
		t.Errorf("GitHub has %v, want %v", hub.prs, want)
	}

	// Somebody else's commit on the branch is never forced away.
	theirs := u.sh("cd ../up.git; git update-ref refs/heads/topic $(git commit-tree -p topic -m theirs topic^{tree}); git rev-parse topic")
	wantFailure(t, u.recoup(1, "task", "prompt", task.GetId(), "write g 1", "--json").task(), apierr.PublishFailed, "never forced")
	if now := u.sh("git -C ../up.git rev-parse topic"); now != theirs {
		t.Error("the remote's branch was overwritten")
	}
}
