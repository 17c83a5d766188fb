// Package publish commits a task's work, pushes it and opens pull requests.
package publish

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Publisher acts as the user: with their git settings, hooks and credentials.
type Publisher struct {
	Op     *operation.Op
	Git    git.Git
	Forges forge.Dialer
	Repos  repository.Store
	Roots  *taskroot.Roots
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

// publish takes one worktree as far as asked, and brings its source up to date.
func (p Publisher) publish(ctx context.Context, source *pb.Source, asked *pb.Publication) error {
	found, err := p.inspect(ctx, source, asked)
	if err != nil {
		return err
	}
	source.Checkout = found.State.Update(source)
	tree, err := p.Repos.Open(ctx, p.Git, found.State.Path)
	if err != nil {
		return err
	}
	hooks, err := found.Worktree.UsersHooks(ctx, p.Git, found.UsersCheckout)
	if err != nil {
		return err
	}
	g := hooks.On(tree.Git()).WithCredentials(source.GetRepository(), sources.SecretVariable(source.GetRepository()))
	w := work{op: p.Op, git: g, name: sources.Name(source), state: found.State, setupLinks: found.Worktree.IntactSetupLinks(), whole: asked.GetWhole()}

	if message := asked.GetCommitMessage(); message != "" {
		err = w.commit(ctx, message, asked.GetPush())
	} else {
		err = w.noteUncommitted(ctx)
	}
	if err != nil {
		return err
	}
	if source.Checkout.BranchTip, err = tree.Commit(ctx, "HEAD"); err != nil || !asked.GetPush() {
		return err
	}
	return p.push(ctx, g, tree, source, asked)
}

// inspect refuses a worktree that is not the task's, is on another branch, or is amid an operation.
func (p Publisher) inspect(ctx context.Context, source *pb.Source, asked *pb.Publication) (taskroot.Found, error) {
	inspect := p.Roots.InspectBranch
	if asked.GetPush() {
		inspect = p.Roots.Inspect // The merge base tells whether there is anything to push.
	}
	found, err := inspect(ctx, p.Git, source)
	if err = cmp.Or(err, found.State.Problem); err != nil {
		return found, err
	}
	if err := found.Worktree.ClearOwnLock(ctx, p.Git, p.Op); err != nil {
		return found, err
	}
	state := found.State
	concludes := asked.GetCommitMessage() != "" && state.CommitConcludes()
	if err := state.Unfinished(); err != nil && !concludes {
		return found, err
	}
	return found, found.Worktree.CheckOnBranch(ctx, p.Git, source.GetCheckout(), state)
}
