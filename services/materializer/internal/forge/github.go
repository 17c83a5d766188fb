package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/google/go-github/v93/github"

	"github.com/recoup/recoup/internal/model/sources"
)

type gitHub struct {
	api  *github.Client
	http *http.Client
	host string
}

func newGitHub(api, host string, client *http.Client) (Forge, error) {
	// The transport keeps the limits, since they outlast this client. The library pins the API's version.
	made, err := github.NewClient(github.WithHTTPClient(client), github.WithURLs(&api, &api), github.WithDisableRateLimitCheck())
	return &gitHub{api: made, http: client, host: host}, err
}

const gitHubPageSize = 100

// gitHubPages also looks past a full page that names no next. Its answer may be a remembered one, from when it was the last.
func gitHubPages[T any](read func(github.ListOptions) ([]T, *github.Response, error)) ([]T, error) {
	return allPages(func(page int) ([]T, int, error) {
		items, resp, err := read(github.ListOptions{Page: page, PerPage: gitHubPageSize})
		switch {
		case err != nil:
			return nil, 0, err
		case len(items) == gitHubPageSize:
			return items, page + 1, nil
		}
		return items, resp.NextPage, nil
	})
}

func (g *gitHub) Repository(ctx context.Context, p sources.Project) (Repository, error) {
	found, _, err := g.api.Repositories.Get(ctx, p.Owner, p.Name)
	repository := Repository{Project: projectNamed(g.host, found.GetFullName()), DefaultBranch: found.GetDefaultBranch()}
	if parent := found.GetParent(); parent != nil {
		repository.Parent = &Repository{Project: projectNamed(g.host, parent.GetFullName()), DefaultBranch: parent.GetDefaultBranch()}
	}
	return repository, err
}

// Find asks for the open ones apart, so that a long history cannot hide one.
func (g *gitHub) Find(ctx context.Context, on sources.Project, head Branch) (found []PullRequest, _ error) {
	for _, state := range []string{"open", "closed"} {
		query := &github.PullRequestListOptions{Head: head.Project.Owner + ":" + head.Name, State: state, ListOptions: github.ListOptions{PerPage: gitHubPageSize}}
		page, _, err := g.api.PullRequests.List(ctx, on.Owner, on.Name, query)
		if err != nil {
			return nil, err
		}
		// GitHub passes over a filter that it does not understand.
		for _, raw := range page {
			if pr := g.pullRequest(raw); raw.GetState() == state && pr.isFrom(head, on) {
				found = append(found, pr)
			}
		}
	}
	return found, nil
}

func (g *gitHub) Get(ctx context.Context, pr sources.PullRequest) (PullRequest, error) {
	raw, _, err := g.api.PullRequests.Get(ctx, pr.Owner, pr.Name, pr.Number)
	return g.pullRequest(raw), err
}

func (g *gitHub) Open(ctx context.Context, p Proposal) (PullRequest, error) {
	on := p.Base.Project
	request := github.CreatePullRequest{Title: &p.Title, Body: &p.Body, Head: headName(p.Head, on), Base: p.Base.Name, Draft: &p.Draft}
	if !p.Head.Project.HasNameOf(on) && p.Head.Project.Owner == on.Owner {
		request.HeadRepo = &p.Head.Project.Name // The owner alone does not tell a fork within one organization.
	}
	raw, _, err := g.api.PullRequests.Create(ctx, on.Owner, on.Name, request)
	return g.pullRequest(raw), err
}

func (g *gitHub) pullRequest(raw *github.PullRequest) PullRequest {
	branch := func(end *github.PullRequestBranch) Branch {
		return Branch{Project: projectNamed(g.host, end.GetRepo().GetFullName()), Name: end.GetRef()}
	}
	pr := PullRequest{
		URL: raw.GetHTMLURL(),
		// A list has only the time of the merge.
		State:         stateOf(raw.GetState(), raw.GetMerged() || !raw.GetMergedAt().IsZero()),
		Head:          branch(raw.GetHead()),
		Base:          branch(raw.GetBase()),
		HeadCommit:    raw.GetHead().GetSHA(),
		DefaultBranch: raw.GetBase().GetRepo().GetDefaultBranch(),
	}
	if raw != nil && raw.Mergeable != nil && !raw.GetMergeable() {
		pr.Merging = Conflicts
	}
	return pr
}

func (g *gitHub) Comments(ctx context.Context, pr sources.PullRequest) (all []Comment, _ []string, _ error) {
	var unreadable gaps
	general, err := gitHubPages(func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return g.api.Issues.ListComments(ctx, pr.Owner, pr.Name, pr.Number, &github.IssueListCommentsOptions{ListOptions: page})
	})
	if err := unreadable.excuse(err, "the comments"); err != nil {
		return nil, nil, err
	}
	for _, c := range general {
		all = append(all, gitHubComment("comment", c, c.GetCreatedAt()))
	}

	// These are read before their reviews, so that none belongs to a review that is not known yet.
	onLines, err := gitHubPages(func(page github.ListOptions) ([]*github.PullRequestComment, *github.Response, error) {
		return g.api.PullRequests.ListComments(ctx, pr.Owner, pr.Name, pr.Number, &github.PullRequestListCommentsOptions{ListOptions: page})
	})
	if err := unreadable.excuse(err, "the comments on lines"); err != nil {
		return nil, nil, err
	}
	reviews, err := gitHubPages(func(page github.ListOptions) ([]*github.PullRequestReview, *github.Response, error) {
		return g.api.PullRequests.ListReviews(ctx, pr.Owner, pr.Name, pr.Number, &page)
	})
	if err := unreadable.excuse(err, "the reviews"); err != nil {
		return nil, nil, err
	}
	var unsent []int64
	for _, review := range reviews {
		// A user's token also sees the review that they are still writing.
		if review.GetState() == "PENDING" || review.GetState() == "DISMISSED" {
			unsent = append(unsent, review.GetID())
			continue
		}
		comment := gitHubComment("review", review, review.GetSubmittedAt())
		comment.IsApproval = review.GetState() == "APPROVED"
		all = append(all, comment)
	}
	for _, c := range onLines {
		if !slices.Contains(unsent, c.GetPullRequestReviewID()) {
			comment := gitHubComment("line", c, c.GetCreatedAt())
			// A comment on code that has changed since has only its original line.
			comment.Path, comment.Line, comment.Code = c.GetPath(), cmp.Or(c.GetLine(), c.GetOriginalLine()), c.GetDiffHunk()
			all = append(all, comment)
		}
	}
	return all, unreadable, nil
}

// gitHubText is what the three kinds of comment have in common.
type gitHubText interface {
	GetID() int64
	GetUser() *github.User
	GetBody() string
	GetHTMLURL() string
	GetAuthorAssociation() string
}

func gitHubComment(kind string, c gitHubText, at github.Timestamp) Comment {
	return Comment{
		ID:     fmt.Sprint(kind, "/", c.GetID()),
		Author: c.GetUser().GetLogin(),
		Body:   c.GetBody(),
		URL:    c.GetHTMLURL(),
		At:     at.Time,
		IsBot:  c.GetUser().GetType() == "Bot",
		// A MEMBER or a COLLABORATOR may have leave only to read.
		ByWriter: c.GetAuthorAssociation() == "OWNER",
	}
}

func (g *gitHub) CanWrite(ctx context.Context, p sources.Project, login string) (bool, error) {
	level, _, err := g.api.Repositories.GetPermissionLevel(ctx, p.Owner, p.Name, login)
	return level.GetPermission() == "admin" || level.GetPermission() == "write", err
}

func (g *gitHub) Reply(ctx context.Context, pr sources.PullRequest, body string) error {
	_, _, err := g.api.Issues.CreateComment(ctx, pr.Owner, pr.Name, pr.Number, github.IssueCommentRequest{Body: body})
	return err
}
