package publish

import (
	"context"
	"errors"
	"regexp"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/pullrequest"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

func (p Publisher) push(ctx context.Context, g git.Git, tree *repository.Repository, source *pb.Source, asked *pb.Publication) (err error) {
	k, name := source.GetCheckout(), sources.Name(source)
	if k.GetBranchTip() == k.GetMergeBase() {
		p.Op.Notef("%s has no commit of its own to push.", name)
		return nil
	}
	remote, err := chooseRemote(ctx, tree, source)
	if err != nil {
		return err
	} else if remote == "" {
		return apierr.Fault(apierr.PublishFailed, nil, "%s has no remote to push to; add one, or merge the branch %s", source.GetRepository(), k.GetBranch())
	}
	client := pullrequest.Client{Dialer: p.Forges, Repo: repository.At(g, tree.CommonDir), Source: source}
	if asked.GetPullRequestTitle() != "" {
		if err := client.CheckHead(ctx); err != nil {
			return apierr.Fault(apierr.PublishFailed, nil, "nothing was pushed: %v", err)
		}
	}
	if err := pushBranch(ctx, g, tree, remote, source); err != nil {
		return err
	}
	if source.GetPushed().GetRewritten() {
		p.Op.Notef("Pushed %s to %s, as %s, in place of what you had it rebase (%.8s).", name, remote, k.GetRemoteBranch(), source.GetPushed().GetCommit())
	} else {
		p.Op.Notef("Pushed %s to %s, as %s.", name, remote, k.GetRemoteBranch())
	}
	source.Pushed = &pb.Pushed{Remote: remote, Commit: k.GetBranchTip()}
	if asked.GetPullRequestTitle() == "" {
		return nil
	}
	err = client.Open(ctx, p.Op, asked)
	if errors.Is(err, forge.ErrUnknown) && asked.GetPullRequestOptional() {
		p.Op.Notef("No pull request was opened for %s: %v.", name, err)
	} else if err != nil {
		return apierr.Fault(apierr.PublishFailed, nil, "%s is pushed, but no pull request was opened: %v", name, err)
	}
	return nil
}

// chooseRemote keeps a branch on the remote that has it. The repository may have
// been given a remote since the launch, or have renamed one.
func chooseRemote(ctx context.Context, tree *repository.Repository, source *pb.Source) (string, error) {
	k := source.GetCheckout()
	if remote := source.GetPushed().GetRemote(); tree.URL(ctx, remote) != "" {
		return remote, nil
	}
	there, err := tree.Commit(ctx, "refs/remotes/"+k.GetRemote()+"/"+k.GetRemoteBranch())
	if there != "" && tree.URL(ctx, k.GetRemote()) != "" || err != nil {
		return k.GetRemote(), err
	}
	return tree.PushRemote(ctx, k.GetBranch(), k.GetRemote())
}

// refusal matches the line of `git push --porcelain` for a ref that was not updated.
var refusal = regexp.MustCompile(`(?m)^!\t\S+\t\[(rejected|remote rejected)\] \((.*)\)$`)

func pushBranch(ctx context.Context, g git.Git, tree *repository.Repository, remote string, source *pb.Source) error {
	// A helper that waits for a person is found out here, and not after a transfer's timeout.
	if _, err := g.Remote(ctx, git.QueryTimeout, "ls-remote", "--", remote, "HEAD"); err != nil {
		return tree.RemoteFault(err, remote)
	}
	k := source.GetCheckout()
	branch, force := k.GetRemoteBranch(), "--no-force"
	if pushed := source.GetPushed(); pushed.GetRewritten() {
		force = "--force-with-lease=refs/heads/" + branch + ":" + pushed.GetCommit()
	}
	var report string
	hook, err := g.FindFailedHook(func(g git.Git) (err error) {
		// The remote's own settings could else make this a forced push of everything.
		report, err = g.Remote(ctx, git.TransferTimeout, "-c", "remote."+remote+".mirror=false", "push", "--porcelain", "--quiet",
			force, "--no-follow-tags", "--recurse-submodules=check", "--", remote, "HEAD:refs/heads/"+branch)
		return err
	})
	refused := refusal.FindStringSubmatch(report)
	switch {
	case err == nil:
		return nil
	case refused != nil && refused[1] == "remote rejected":
		return git.Fault(err, apierr.PublishFailed, "the remote refused %s (%s); its output says why", branch, refused[2])
	case refused != nil && hasDroppedPushed(ctx, g, source):
		// To pull would bring back what a rewind has undone.
		return git.Fault(err, apierr.PublishFailed, "the task no longer has commits that it pushed, as after a rewind, and Recoup forces no push over those; to drop them from the remote too, run `%s` in %s",
			commands.Join("git", "push", "--force-with-lease="+branch+":"+source.GetPushed().GetCommit(), remote, "HEAD:"+branch), k.GetPath())
	case refused != nil:
		err = git.Fault(err, apierr.PublishFailed, "the remote's %s has commits that the task lacks, and a push is never forced over those; run `%s` in %s first",
			branch, commands.Join("git", "pull", "--no-rebase", remote, branch), k.GetPath())
		return apierr.Amend(err, func(f *commonv1.Fault) { f.RemoteIsAhead = true })
	case hook != "":
		return git.Fault(err, apierr.PublishFailed, "your %s hook refused the push of %s; mend what it asks for, and push again", hook, branch)
	case git.StderrContains(err, "The following submodule paths contain changes"):
		return git.Fault(err, apierr.PublishFailed, "%s points to commits of a submodule that are not pushed, so nobody else could check it out; push those from the submodule in %s first",
			branch, k.GetPath())
	case repository.IsCutOff(err):
		return tree.RemoteFault(err, remote)
	}
	return git.Quote(err, apierr.PublishFailed, "the push of %s failed", branch)
}

// hasDroppedPushed reports whether the branch is known to lack the commit that the task pushed last, with no sync to blame.
func hasDroppedPushed(ctx context.Context, g git.Git, source *pb.Source) bool {
	pushed := source.GetPushed()
	if pushed.GetCommit() == "" || pushed.GetRewritten() {
		return false
	}
	isKept, err := g.IsAncestor(ctx, pushed.GetCommit(), "HEAD")
	return err == nil && !isKept
}
