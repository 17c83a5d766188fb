package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/sources"
)

// gitea is also Forgejo, which has kept its API.
type gitea struct {
	server, host string
	http         *http.Client
}

const giteaPageSize = 50

func (g *gitea) api(ctx context.Context) *sdk.Client {
	// With the empty version the library asks for none, which Forgejo numbers otherwise. It then cannot fail.
	client, _ := sdk.NewClient(g.server, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(g.http), sdk.SetContext(ctx))
	return client
}

func giteaPages[T any](read func(sdk.ListOptions) ([]T, *sdk.Response, error)) ([]T, error) {
	return allPages(func(page int) ([]T, int, error) {
		items, resp, err := read(sdk.ListOptions{Page: page, PageSize: giteaPageSize})
		if err != nil {
			return nil, 0, err
		}
		return items, resp.NextPage, nil
	})
}

func (g *gitea) Repository(ctx context.Context, p sources.Project) (Repository, error) {
	found, _, err := g.api(ctx).GetRepo(p.Owner, p.Name)
	if err != nil {
		return Repository{}, err
	}
	repository := Repository{Project: projectNamed(g.host, found.FullName), DefaultBranch: found.DefaultBranch}
	if parent := found.Parent; parent != nil {
		repository.Parent = &Repository{Project: projectNamed(g.host, parent.FullName), DefaultBranch: parent.DefaultBranch}
	}
	return repository, nil
}

// Find has no filter to use, so of the closed ones it sees only the latest.
func (g *gitea) Find(ctx context.Context, on sources.Project, head Branch) (found []PullRequest, _ error) {
	open, err := giteaPages(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return g.api(ctx).ListRepoPullRequests(on.Owner, on.Name, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen})
	})
	if err != nil {
		return nil, err
	}
	latest := sdk.ListPullRequestsOptions{ListOptions: sdk.ListOptions{PageSize: giteaPageSize}, State: sdk.StateClosed, Sort: "recentupdate"}
	closed, _, err := g.api(ctx).ListRepoPullRequests(on.Owner, on.Name, latest)
	for _, raw := range append(open, closed...) {
		if pr := g.pullRequest(raw); pr.isFrom(head, on) {
			found = append(found, pr)
		}
	}
	return found, err
}

func (g *gitea) Get(ctx context.Context, pr sources.PullRequest) (PullRequest, error) {
	raw, _, err := g.api(ctx).GetPullRequest(pr.Owner, pr.Name, int64(pr.Number))
	if err != nil {
		return PullRequest{}, err
	}
	return g.pullRequest(raw), nil
}

func (g *gitea) Open(ctx context.Context, p Proposal) (PullRequest, error) {
	on := p.Base.Project
	if p.Draft {
		p.Title = "WIP: " + p.Title // That is what makes a draft there.
	}
	raw, _, err := g.api(ctx).CreatePullRequest(on.Owner, on.Name, sdk.CreatePullRequestOption{Title: p.Title, Body: p.Body, Head: headName(p.Head, on), Base: p.Base.Name})
	if err != nil {
		return PullRequest{}, err
	}
	return g.pullRequest(raw), nil
}

func (g *gitea) pullRequest(raw *sdk.PullRequest) PullRequest {
	head, base := cmp.Or(raw.Head, new(sdk.PRBranchInfo)), cmp.Or(raw.Base, new(sdk.PRBranchInfo))
	headRepo, baseRepo := cmp.Or(head.Repository, new(sdk.Repository)), cmp.Or(base.Repository, new(sdk.Repository))
	pr := PullRequest{
		URL:           raw.HTMLURL,
		State:         stateOf(string(raw.State), raw.HasMerged),
		Head:          Branch{Project: projectNamed(g.host, headRepo.FullName), Name: head.Name},
		Base:          Branch{Project: projectNamed(g.host, baseRepo.FullName), Name: base.Name},
		HeadCommit:    head.Sha,
		HeadMovesOn:   true,
		DefaultBranch: baseRepo.DefaultBranch,
	}
	if !raw.Mergeable {
		pr.Merging = MayConflict // So is a draft, and one that is still being checked.
	}
	return pr
}

func (g *gitea) Checks(ctx context.Context, p sources.Project, ref string) (checks []Check, _ []string, _ error) {
	statuses, err := giteaPages(func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return g.api(ctx).ListStatuses(p.Owner, p.Name, ref, sdk.ListStatusesOption{ListOptions: page})
	})
	// The list has every status that a check has ever had.
	slices.SortFunc(statuses, func(a, b *sdk.Status) int { return cmp.Compare(b.ID, a.ID) })
	seen := map[string]bool{}
	for _, s := range statuses {
		if seen[s.Context] {
			continue
		}
		seen[s.Context] = true
		check := Check{ID: fmt.Sprint(statusPrefix, s.ID), Name: s.Context, URL: s.TargetURL, State: statusState(string(s.State)), Summary: s.Description}
		if check.State == Red && s.Description == "Has been cancelled" {
			check.State = Cancelled // Gitea Actions has no state for it.
		}
		checks = append(checks, check)
	}
	var unreadable gaps
	err = unreadable.excuse(err, "the statuses")
	return checks, unreadable, err
}

// Details has something only for Gitea Actions, whose status is named "WORKFLOW / JOB (EVENT)".
func (g *gitea) Details(ctx context.Context, p sources.Project, commit string, check Check) (string, error) {
	if !strings.Contains(check.URL, "/actions/runs/") {
		return "", nil
	}
	jobs, err := giteaPages(func(page sdk.ListOptions) ([]*sdk.ActionWorkflowJob, *sdk.Response, error) {
		listed, resp, err := g.api(ctx).ListRepoActionJobs(p.Owner, p.Name, sdk.ListRepoActionJobsOptions{ListOptions: page, Status: "failure"})
		if err != nil {
			return nil, nil, err
		}
		return listed.Jobs, resp, nil
	})
	i := slices.IndexFunc(jobs, func(job *sdk.ActionWorkflowJob) bool {
		return job.HeadSha == commit && strings.Contains(check.Name, " / "+job.Name+" (")
	})
	if i < 0 {
		return "", unlessRefused(err)
	}
	log, _, err := g.api(ctx).GetRepoActionJobLogs(p.Owner, p.Name, jobs[i].ID)
	return string(clip.Tail(log, logTail)), unlessRefused(err)
}

func (g *gitea) Rerun(context.Context, sources.Project, []string) error {
	return &RefusedError{Message: "Gitea 1.25 has no call that runs a check again"}
}

func (g *gitea) Comments(ctx context.Context, pr sources.PullRequest) (all []Comment, _ []string, _ error) {
	var unreadable gaps
	number := int64(pr.Number)
	general, err := giteaPages(func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return g.api(ctx).ListIssueComments(pr.Owner, pr.Name, number, sdk.ListIssueCommentOptions{ListOptions: page})
	})
	if err := unreadable.excuse(err, "the comments"); err != nil {
		return nil, nil, err
	}
	for _, c := range general {
		all = append(all, giteaComment(Comment{ID: fmt.Sprint("comment/", c.ID), Body: c.Body, URL: c.HTMLURL, At: c.Created}, c.Poster))
	}

	reviews, err := allPages(func(page int) ([]*sdk.PullReview, int, error) {
		options := sdk.ListPullReviewsOptions{ListOptions: sdk.ListOptions{Page: page, PageSize: giteaPageSize}}
		reviews, _, err := g.api(ctx).ListPullReviews(pr.Owner, pr.Name, number, options)
		if len(reviews) == 0 {
			return nil, 0, err // This list has no links to its pages.
		}
		return reviews, page + 1, err
	})
	if err := unreadable.excuse(err, "the reviews"); err != nil {
		return nil, nil, err
	}
	for _, review := range reviews {
		if review.State == sdk.ReviewStatePending || review.State == sdk.ReviewStateRequestReview {
			continue
		}
		comments, err := g.commentsOf(ctx, pr, review)
		if err := unreadable.excuse(err, "the comments on lines"); err != nil {
			return nil, nil, err
		}
		all = append(all, comments...)
	}
	return all, slices.Compact(unreadable), nil
}

func (g *gitea) commentsOf(ctx context.Context, pr sources.PullRequest, review *sdk.PullReview) ([]Comment, error) {
	text := Comment{ID: fmt.Sprint("review/", review.ID), Body: review.Body, URL: review.HTMLURL, At: review.Submitted}
	// That a review is official says nothing of write access: a reader can be listed as an approver.
	text.IsApproval = review.State == sdk.ReviewStateApproved
	all := []Comment{giteaComment(text, review.Reviewer)}
	if review.CodeCommentsCount == 0 {
		return all, nil
	}
	onLines, _, err := g.api(ctx).ListPullReviewComments(pr.Owner, pr.Name, int64(pr.Number), review.ID)
	for _, c := range onLines {
		if c.Resolver != nil {
			continue
		}
		comment := giteaComment(Comment{ID: fmt.Sprint("line/", c.ID), Body: c.Body, URL: c.HTMLURL, At: c.Created}, c.Reviewer)
		comment.Path, comment.Line, comment.Code = c.Path, int(cmp.Or(c.LineNum, c.OldLineNum)), c.DiffHunk
		all = append(all, comment)
	}
	return all, err
}

// Gitea does not say who is a bot. Its own have negative ids, and others are known by their names.
var botName = regexp.MustCompile(`(?i)(^|[-_.\[])bot\]?$|^(renovate|dependabot)`)

func giteaComment(c Comment, author *sdk.User) Comment {
	if author != nil {
		c.Author, c.IsBot = author.UserName, author.ID < 0 || botName.MatchString(author.UserName)
	}
	return c
}

func (g *gitea) Reply(ctx context.Context, pr sources.PullRequest, body string) error {
	_, _, err := g.api(ctx).CreateIssueComment(pr.Owner, pr.Name, int64(pr.Number), sdk.CreateIssueCommentOption{Body: body})
	return err
}
