// Package github reads and opens pull requests.
package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/webclient"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const callTimeout = 10 * time.Second

// ErrNotGitHub means that a project's host has no API that Recoup knows of.
var ErrNotGitHub = errors.New("it is not on github.com; for GitHub Enterprise, set GITHUB_API_URL")

// Client calls the API with a caller's token.
type Client struct {
	env environ.Env
}

// New returns a client that reads GITHUB_TOKEN and GITHUB_API_URL.
func New(env environ.Env) Client { return Client{env} }

// PullRequest is what Recoup needs of one.
type PullRequest struct {
	URL      string     `json:"html_url"`
	RawState string     `json:"state"`
	Merged   bool       `json:"merged"`
	MergedAt *time.Time `json:"merged_at"`
	Head     End        `json:"head"`
	Base     End        `json:"base"`
}

// End is one of a pull request's two branches.
type End struct {
	Branch  string `json:"ref"`
	Project struct {
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	} `json:"repo"`
}

// State tells the two kinds of closed apart. A list has only merged_at.
func (p PullRequest) State() pb.PullRequestState {
	switch {
	case p.RawState == "open":
		return pb.PullRequestState_PULL_REQUEST_STATE_OPEN
	case p.RawState != "closed":
		return pb.PullRequestState_PULL_REQUEST_STATE_UNSPECIFIED
	case p.Merged || p.MergedAt != nil:
		return pb.PullRequestState_PULL_REQUEST_STATE_MERGED
	}
	return pb.PullRequestState_PULL_REQUEST_STATE_CLOSED
}

// IsFork reports whether the head is in another repository than the base.
func (p PullRequest) IsFork() bool { return p.Head.Project.FullName != p.Base.Project.FullName }

// Get returns one pull request. A 404 may only mean that the token cannot see it.
func (c Client) Get(ctx context.Context, pr sources.PullRequest) (PullRequest, error) {
	return call[PullRequest](ctx, c, pr.Project, http.MethodGet, fmt.Sprint("/", pr.Number), nil)
}

// WithHead returns the pull requests from a branch of the project's own. Open
// ones are asked for apart, so that a long history cannot hide one.
func (c Client) WithHead(ctx context.Context, p sources.Project, branch string) (found []PullRequest, err error) {
	for _, state := range []string{"open", "closed"} {
		query := url.Values{"head": {p.Owner + ":" + branch}, "state": {state}, "per_page": {"100"}}
		page, err := call[[]PullRequest](ctx, c, p, http.MethodGet, "?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		// GitHub passes over a filter that it does not understand.
		for _, pr := range page {
			if pr.Head.Branch == branch && pr.RawState == state && !pr.IsFork() {
				found = append(found, pr)
			}
		}
	}
	return found, nil
}

// Open opens a pull request.
func (c Client) Open(ctx context.Context, p sources.Project, title, head, base string) (PullRequest, error) {
	body, err := json.Marshal(map[string]string{"title": title, "head": head, "base": base})
	if err != nil {
		return PullRequest{}, err
	}
	return call[PullRequest](ctx, c, p, http.MethodPost, "", body)
}

func call[T any](ctx context.Context, c Client, p sources.Project, method, suffix string, body []byte) (result T, err error) {
	// The token goes only where the user has said, never to a host that a URL names.
	api := c.env.Get("GITHUB_API_URL")
	if p.Host != "github.com" && (api == "" || strings.HasPrefix(api, "https://api.github.com")) {
		return result, ErrNotGitHub
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address := fmt.Sprintf("%s/repos/%s/%s/pulls%s", strings.TrimRight(cmp.Or(api, "https://api.github.com"), "/"), p.Owner, p.Name, suffix)
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	req.Header.Set("Accept", "application/vnd.github+json")
	req.Header.Set("Content-Type", "application/json")
	if token := strings.TrimSpace(cmp.Or(c.env.Get("GITHUB_TOKEN"), c.env.Get("GH_TOKEN"))); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := webclient.New(c.env).Do(req)
	if err != nil {
		return result, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, 16<<20))
	if err == nil && resp.StatusCode >= 300 {
		err = fmt.Errorf("GitHub answered %d: %.300s", resp.StatusCode, text)
	}
	return result, cmp.Or(err, json.Unmarshal(text, &result))
}
