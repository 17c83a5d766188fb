// Package pullrequest opens, reads and answers the pull request of a task's branch. It joins what
// git knows of the user's remotes with what package forge learns from their server.
package pullrequest

import (
	"context"
	"errors"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Client works for one source, as its user.
type Client struct {
	Dialer forge.Dialer
	// Repo is the one that has the task's branch.
	Repo   *repository.Repository
	Source *pb.Source
}

// projectAt returns the project that one of git's URLs leads to, and its forge.
func (c Client) projectAt(ctx context.Context, urls ...string) (sources.Project, forge.Forge, error) {
	for _, url := range urls {
		for _, project := range c.spellingsOf(ctx, url) {
			if f, err := c.Dialer.For(ctx, project.Host); !errors.Is(err, forge.ErrUnknown) {
				return project, f, err
			}
		}
	}
	return sources.Project{}, nil, forge.ErrUnknown
}

// spellingsOf has the host that ssh would go to, and then the one that is written. Either may be the forge's name.
func (c Client) spellingsOf(ctx context.Context, url string) []sources.Project {
	written, ok := sources.ProjectOf(url)
	if !ok {
		return nil
	}
	resolved := written
	if sources.IsSSH(url) {
		resolved.Host = c.Dialer.SSHHost(ctx, written.Host)
	}
	if resolved == written {
		return []sources.Project{written}
	}
	return []sources.Project{resolved, written}
}

// ProjectOf returns the project that a remote is fetched from.
func (c Client) ProjectOf(ctx context.Context, remote string) (sources.Project, forge.Forge, error) {
	return c.projectAt(ctx, c.Repo.FetchURL(ctx, remote), c.Repo.URL(ctx, remote))
}

// named returns the source's pull request, and its forge.
func (c Client) named(ctx context.Context) (sources.PullRequest, forge.Forge, error) {
	pr, err := sources.ParsePullRequest(c.Source.GetPullRequest())
	if err != nil {
		return pr, nil, apierr.Fault(apierr.PublishFailed, nil, "%s has no pull request that Recoup can read; open one with `recoup task push --open-pr`", sources.Name(c.Source))
	}
	f, err := c.Dialer.For(ctx, pr.Host)
	return pr, f, err
}

// head returns the start of somebody's text, fit to be stored and shown.
func (c Client) head(text string, limit int) string { return clip.Head(c.redact(text), limit) }

func (c Client) redact(text string) string {
	return redact.New(c.Dialer.Env).String(strings.ToValidUTF8(strings.ReplaceAll(text, "\r\n", "\n"), "\uFFFD"))
}
