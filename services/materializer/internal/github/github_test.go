package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/sources"
)

func TestState(t *testing.T) {
	for _, test := range []struct {
		pr   PullRequest
		want string
	}{
		{PullRequest{RawState: "open"}, "open"},
		{PullRequest{RawState: "closed"}, "closed"},
		{PullRequest{RawState: "closed", Merged: true}, "merged"},
		{PullRequest{RawState: "closed", MergedAt: new(time.Time)}, "merged"},
		{PullRequest{}, "unspecified"},
	} {
		if got := enum.Name(test.pr.State()); got != test.want {
			t.Errorf("%+v is %s, want %s", test.pr, got, test.want)
		}
	}
}

func TestWithHeadDoesNotTrustTheServersFilter(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/repos/me/app/pulls" || r.Header.Get("Authorization") != "Bearer token" {
			http.Error(w, "[]", http.StatusNotFound)
			return
		}
		fmt.Fprint(w, `[
			{"html_url": "mine", "state": "open", "head": {"ref": "work"}},
			{"html_url": "another branch's", "state": "open", "head": {"ref": "other"}},
			{"html_url": "a fork's", "state": "closed", "head": {"ref": "work", "repo": {"full_name": "fork/app"}}}]`)
	}))
	defer server.Close()
	env := environ.Env{"GITHUB_API_URL=" + server.URL + "/"}
	project := sources.Project{Host: "git.test", Owner: "me", Name: "app"}

	found, err := New(env.With("GH_TOKEN=token\n")).WithHead(t.Context(), project, "work")
	if err != nil || len(found) != 1 || found[0].URL != "mine" {
		t.Errorf("found %+v, %v", found, err)
	}
	if _, err := New(env).WithHead(t.Context(), project, "work"); err == nil {
		t.Error("a refusal passed for an empty list")
	}
	// The only way out is the test's own server, in case the guard should fail.
	if _, err := New(environ.Env{"HTTPS_PROXY=" + server.URL}).WithHead(t.Context(), project, "work"); !errors.Is(err, ErrNotGitHub) {
		t.Errorf("another host's project, with no API named, gave %v", err)
	}
}
