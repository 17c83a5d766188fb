package forge

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/testenv"
)

var app = sources.Project{Host: "git.test", Owner: "me", Name: "app"}

// serve returns a forge of a kind, GITHUB_API or GITEA, whose API is a handler.
func serve(t *testing.T, kind string, handler http.HandlerFunc) Forge {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	env := environ.Env{kind + "_URL=" + server.URL + "/", "GH_TOKEN=token\n"}
	return testenv.Must(Dialer{Env: env, Processes: proc.Standalone()}.For(t.Context(), "127.0.0.1"))(t)
}

func TestATokenGoesOnlyToItsOwnHost(t *testing.T) {
	bin := t.TempDir()
	gh := "#!/bin/sh\ncase \"$4\" in github.com|corp.test) echo \"${GH_ENTERPRISE_TOKEN:-gh-$4}\";; *) echo $GH_ENTERPRISE_TOKEN;; esac\n"
	testenv.Must(0, os.WriteFile(filepath.Join(bin, "gh"), []byte(gh), 0o700))(t)
	for _, c := range []struct{ env, host, want string }{
		{"GH_TOKEN=a GITHUB_TOKEN=b", "github.com", "api.github.com Bearer a"},
		{"GITHUB_TOKEN=b", "github.com", "api.github.com Bearer b"},
		{"", "github.com", "api.github.com Bearer gh-github.com"},
		{"GH_TOKEN=a", "corp.test", "corp.test Bearer gh-corp.test"},
		{"GH_TOKEN=a GH_ENTERPRISE_TOKEN=e", "other.test", "unknown"},
		{"GITHUB_TOKEN=b GITHUB_API_URL=https://api.github.com/", "other.test", "unknown"},
		{"GITHUB_API_URL=https://corp.test/api/v3", "github.com", "corp.test Bearer gh-corp.test"},
		{"GITHUB_API_URL=https://other.test/api/v3", "github.com", "other.test "},
		{"GH_TOKEN=a GITEA_URL=https://tea.test:3000 GITEA_TOKEN=t", "tea.test", "tea.test:3000 token t"},
		{"GH_TOKEN=a FORGEJO_URL=https://tea.test", "tea.test", "tea.test "},
		{"GITEA_URL=https://tea.test GITEA_TOKEN=t", "other.test", "unknown"},
	} {
		// No request is made: the test only looks at where one would go.
		f, err := Dialer{Env: append(strings.Fields(c.env), "PATH="+bin), Processes: proc.Standalone()}.For(t.Context(), c.host)
		got := "unknown"
		if !errors.Is(err, ErrUnknown) {
			tr := clientOf(f).Transport.(*transport)
			got = tr.api.Host + " " + tr.authorization
		}
		if got != c.want {
			t.Errorf("%s with %q: got %q, want %q", c.host, c.env, got, c.want)
		}
	}
}

func clientOf(f Forge) *http.Client {
	if hub, isGitHub := f.(*gitHub); isGitHub {
		return hub.http
	}
	return f.(*gitea).http
}

func TestFindDoesNotTrustGitHubsFilter(t *testing.T) {
	hub := serve(t, "GITHUB_API", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/repos/me/app/pulls" || r.Header.Get("Authorization") != "Bearer token" {
			http.Error(w, "[]", http.StatusNotFound)
			return
		}
		fmt.Fprint(w, `[
			{"html_url": "mine", "state": "closed", "merged_at": "2030-01-01T00:00:00Z", "head": {"ref": "work"}},
			{"html_url": "another branch's", "state": "open", "head": {"ref": "other"}},
			{"html_url": "a fork's", "state": "closed", "head": {"ref": "work", "repo": {"full_name": "fork/app"}}}]`)
	})
	found, err := hub.Find(t.Context(), app, Branch{Project: app, Name: "work"})
	if err != nil || len(found) != 1 || found[0].URL != "mine" || found[0].State != Merged {
		t.Errorf("found %+v, %v", found, err)
	}
	if _, err := hub.Find(t.Context(), sources.Project{Owner: "me", Name: "private"}, Branch{Project: app, Name: "work"}); !IsRefusal(err) {
		t.Errorf("a refusal gave %v", err)
	}
}

func TestALimitIsObeyedForAsLongAsItSays(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(30 * time.Minute).Unix())
	for want, header := range map[time.Duration]http.Header{
		2 * time.Minute:  {"Retry-After": {"120"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}},
		30 * time.Minute: {"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}},
		time.Minute:      {"X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {reset}},
	} {
		calls := 0
		hub := serve(t, "GITHUB_API", func(w http.ResponseWriter, _ *http.Request) {
			calls++
			maps.Copy(w.Header(), header)
			http.Error(w, `{"message": "API rate limit exceeded"}`, http.StatusForbidden)
		})
		for range 2 {
			// A limit must not pass for an endpoint that the token lacks.
			_, _, err := hub.Checks(t.Context(), app, "main")
			if limit, ok := errors.AsType[*LimitError](err); !ok || time.Until(limit.Until).Round(time.Minute) != want || calls != 1 {
				t.Errorf("with %v it made %d calls, and gave %v", header, calls, err)
			}
		}
	}
}

func TestAPageThatComesAfterARememberedOneIsRead(t *testing.T) {
	second := "[]"
	hub := serve(t, "GITHUB_API", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case !strings.Contains(r.URL.Path, "/issues/"):
			fmt.Fprint(w, "[]")
		case r.FormValue("page") == "2":
			fmt.Fprint(w, second)
		case r.Header.Get("If-None-Match") != "":
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("ETag", `"full"`)
			fmt.Fprint(w, "[", strings.Repeat("{},", gitHubPageSize-1), "{}]")
		}
	})
	for _, want := range []int{gitHubPageSize, gitHubPageSize + 1} {
		if all, _, err := hub.Comments(t.Context(), sources.PullRequest{Project: app, Number: 1}); len(all) != want || err != nil {
			t.Errorf("got %d comments (%v), want %d", len(all), err, want)
		}
		second = "[{}]"
	}
}

func TestTheLogOfAGiteaActionsJob(t *testing.T) {
	tea := serve(t, "GITEA", func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimPrefix(r.URL.Path, "/api/v1/repos/me/app/actions/") {
		case "jobs":
			fmt.Fprint(w, `{"jobs": [{"id": 1, "name": "test", "head_sha": "old"}, {"id": 2, "name": "lint", "head_sha": "new"}, {"id": 3, "name": "test", "head_sha": "new"}]}`)
		case "jobs/3/logs":
			fmt.Fprint(w, "want 2, got 1")
		default:
			http.NotFound(w, r)
		}
	})
	for name, want := range map[string]string{"CI / test (pull_request)": "want 2, got 1", "CI / lint (pull_request)": ""} {
		if got, err := tea.Details(t.Context(), app, "new", Check{Name: name, URL: "/me/app/actions/runs/5/jobs/0"}); got != want || err != nil {
			t.Errorf("%s has %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestOnlyTheLatestRunOfAWorkflowCounts(t *testing.T) {
	f := serve(t, "GITHUB_API", func(w http.ResponseWriter, r *http.Request) {
		const check = `{"id": %d, "name": "build", "status": "completed", "conclusion": %q, "check_suite": {"id": %[1]d}}`
		const run = `{"id": %d, "check_suite_id": %[1]d, "workflow_id": %d, "event": "pull_request"}`
		switch {
		case strings.HasSuffix(r.URL.Path, "/check-runs"):
			fmt.Fprintf(w, `{"check_runs": [%s, %s, %s]}`, fmt.Sprintf(check, 1, "cancelled"), fmt.Sprintf(check, 2, "success"), fmt.Sprintf(check, 3, "failure"))
		case strings.HasSuffix(r.URL.Path, "/actions/runs"):
			fmt.Fprintf(w, `{"workflow_runs": [%s, %s, %s]}`, fmt.Sprintf(run, 1, 7), fmt.Sprintf(run, 2, 7), fmt.Sprintf(run, 3, 8))
		default:
			fmt.Fprint(w, `{"statuses": []}`)
		}
	})
	checks, _, err := f.Checks(t.Context(), app, "abc")
	if err != nil || len(checks) != 2 || checks[0].State != Green || checks[1].State != Red {
		t.Errorf("got %+v, %v; want the second run of one workflow, and the other's job of the same name", checks, err)
	}
}
