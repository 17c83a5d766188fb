// Package publish commits a task's work, pushes it and opens pull requests.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/github"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// Publisher acts as the user: with their git settings, hooks and credentials.
type Publisher struct {
	Op    *operation.Op
	Git   git.Git
	Repos repository.Store
}

// Publish takes each worktree as far as asked, and returns the sources as that leaves them.
func (p Publisher) Publish(ctx context.Context, all []*pb.Source, asked *pb.Publication) (*pb.Workspace, error) {
	// One repository's failure does not hold the others back.
	var failure error
	result := new(pb.Workspace)
	for _, given := range all {
		source := proto.CloneOf(given)
		result.Sources = append(result.Sources, source)
		if sources.IsLink(source) {
			if source.GetFolder() == "" {
				p.Op.Notef("%s is your own checkout, so committing and pushing there is left to you.", source.GetRepository())
			}
		} else {
			failure = cmp.Or(failure, p.publish(ctx, source, asked))
		}
	}
	return result, failure
}

func (p Publisher) publish(ctx context.Context, source *pb.Source, asked *pb.Publication) error {
	k, name := source.GetCheckout(), sources.Name(source)
	// In a directory that is no longer a worktree, git would search upwards.
	tree, err := p.Repos.Open(ctx, p.Git.With("GIT_CEILING_DIRECTORIES="+filepath.Dir(k.GetPath())), k.GetPath())
	if err != nil {
		return err
	}
	g := tree.Git().WithCredentials(source.GetRepository(), sources.SecretVariable(source.GetRepository()))
	g = withUsersHooks(ctx, g, source)
	// A branch that has been renamed is still the task's.
	tip, _ := tree.Commit(ctx, "refs/heads/"+k.GetBranch())
	if on, _ := g.Text(ctx, "symbolic-ref", "--quiet", "--short", "HEAD"); on != k.GetBranch() && (tip != "" || on == "") {
		return apierr.Fault(apierr.PublishFailed, nil, "%s is no longer on the task's branch; run `git switch %s` in %s", name, k.GetBranch(), k.GetPath())
	}
	switch dirty := tree.Dirty(ctx); {
	case dirty && asked.GetCommitMessage() != "":
		if err := p.commit(ctx, g, name, asked.GetCommitMessage()); err != nil {
			return err
		}
	case dirty:
		p.Op.Notef("%s has uncommitted changes, which stay behind. `recoup task commit` commits them.", name)
	case !asked.GetPush():
		p.Op.Notef("%s has nothing to commit.", name)
	}
	if !asked.GetPush() {
		return nil
	}

	if tip, err := tree.Commit(ctx, "HEAD"); err != nil || tip == k.GetBaseCommit() {
		p.Op.Notef("%s has no commit of its own to push.", name)
		return err
	}
	remote := k.GetRemote()
	if remote == "" { // It may have been given one since.
		if remote, err = tree.Remote(ctx); err != nil || remote == "" {
			return errors.Join(err, apierr.Fault(apierr.PublishFailed, nil, "%s has no remote to push to; add one, or merge the branch %s", source.GetRepository(), k.GetBranch()))
		}
	}
	if err := push(ctx, g, tree, remote, k); err != nil {
		return err
	}
	p.Op.Notef("Pushed %s to %s, as %s.", name, remote, k.GetRemoteBranch())
	if asked.GetPullRequestTitle() == "" {
		return nil
	}
	err = p.openPullRequest(ctx, source, tree, remote, asked.GetPullRequestTitle())
	if errors.Is(err, github.ErrNotGitHub) && asked.GetPullRequestOptional() {
		p.Op.Notef("No pull request was opened for %s: %v.", name, err)
	} else if err != nil {
		return apierr.Fault(apierr.PublishFailed, nil, "%s is pushed, but no pull request was opened: %v", name, err)
	}
	return nil
}

// withUsersHooks finds hooks in an ignored folder, as husky has them, which a worktree lacks.
func withUsersHooks(ctx context.Context, g git.Git, source *pb.Source) git.Git {
	dir, _ := g.Text(ctx, "config", "--get", "core.hooksPath")
	_, hereErr := os.Stat(filepath.Join(source.GetCheckout().GetPath(), dir))
	theirs := filepath.Join(source.GetRepository(), dir)
	if _, err := os.Stat(theirs); filepath.IsLocal(dir) && hereErr != nil && err == nil {
		return g.WithSetting("core.hooksPath", theirs)
	}
	return g
}

func (p Publisher) commit(ctx context.Context, g git.Git, name, message string) error {
	// Adding would take a conflict for resolved, markers and all.
	if conflicts, err := g.Text(ctx, "diff", "--name-only", "--diff-filter=U"); err != nil || conflicts != "" {
		return cmp.Or(err, apierr.Fault(apierr.PublishFailed, []byte(conflicts), "%s has a merge conflict; resolve it there, and `git add` the files", name))
	}
	err := g.Run(ctx, "add", "--all")
	if err == nil && g.Run(ctx, "diff", "--cached", "--quiet", "--ignore-submodules=dirty") == nil {
		return apierr.Fault(apierr.PublishFailed, nil, "the changes in %s are inside a submodule; commit and push them there first", name)
	} else if err == nil {
		err = g.Pipe(ctx, strings.NewReader(message), nil, "commit", "--quiet", "--file=-")
	}
	if err != nil {
		return git.Fault(err, apierr.PublishFailed, "git refused the commit in %s, and the changes are still there; a hook may object, or git may not know your name", name)
	}
	summary, err := g.Text(ctx, "log", "-1", "--no-show-signature", "--format=%h %s")
	p.Op.Notef("Committed %s: %s", name, summary)
	return err
}

func push(ctx context.Context, g git.Git, tree *repository.Repository, remote string, k *pb.Checkout) error {
	// A helper that waits for a person is found out here, and not after a transfer's patience.
	if _, err := g.Remote(ctx, git.Ask, "ls-remote", "--", remote, "HEAD"); err != nil {
		return tree.RemoteFault(err, remote)
	}
	// The remote's own settings could else make this a forced push of everything.
	_, err := g.Remote(ctx, git.Transfer, "-c", "remote."+remote+".mirror=false", "push", "--quiet", "--no-force", "--no-follow-tags", "--recurse-submodules=check", "--",
		remote, "HEAD:refs/heads/"+k.GetRemoteBranch())
	if git.ExitCode(err) == 1 {
		return git.Fault(err, apierr.PublishFailed, "the push of %s was refused, and is never forced; if the remote's branch has moved, merge it in %s first", k.GetRemoteBranch(), k.GetPath())
	}
	return git.Fault(err, apierr.PublishFailed, "the push of %s failed; git's output says why", k.GetRemoteBranch())
}

// openPullRequest opens one only if the branch has never had one.
func (p Publisher) openPullRequest(ctx context.Context, source *pb.Source, tree *repository.Repository, remote, title string) error {
	k, hub := source.GetCheckout(), github.New(p.Op.Env)
	project, ok := sources.ProjectOf(tree.URL(ctx, remote))
	if !ok {
		return github.ErrNotGitHub
	}
	found, err := hub.WithHead(ctx, project, k.GetRemoteBranch())
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(found, func(pr github.PullRequest) bool { return pr.RawState == "open" || pr.URL == source.GetPullRequest() }); i >= 0 {
		source.PullRequest = found[i].URL
		p.Op.Notef("Its pull request is %s.", found[i].URL)
		return nil
	}
	if source.GetPullRequest() != "" {
		return fmt.Errorf("the task has %s already, whose head is a fork's, or was not known at the launch", source.GetPullRequest())
	}
	base := k.GetBaseBranch()
	if base == "" {
		return errors.New("the task began from a tag or a commit, so it has no base branch")
	}
	if instead := tree.InPlaceOf(ctx, remote, base); instead != base && !source.GetStrictBase() {
		p.Op.Healf(commonv1.HealKind_HEAL_KIND_BASE_BRANCH, "the remote has no branch %s, so the pull request is against its default, %s.", base, instead)
		base = instead
	}
	pr, err := hub.Open(ctx, project, title, k.GetRemoteBranch(), base)
	if err != nil {
		return errors.Join(err, errors.New("check GITHUB_TOKEN, and that the base is on the remote"))
	}
	source.PullRequest = pr.URL
	p.Op.Notef("Opened %s, against %s.", pr.URL, base)
	return nil
}
