package merge

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/move"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// Apply makes worktrees as their plans say, and returns their sources with the new bases.
// A worktree that an earlier call has changed is passed over.
func (m Merger) Apply(ctx context.Context, given []*pb.Source, plans []*pb.SyncPlan) (*pb.Workspace, error) {
	result := new(pb.Workspace)
	var moves []move.Move
	for i, plan := range plans {
		found, err := m.inspect(ctx, given[i])
		if err != nil {
			return nil, err
		}
		result.Sources = append(result.Sources, synced(given[i], found.State, plan))
		if found.State.Tip != plan.GetAfter().GetCommit() {
			moves = append(moves, moveOf(found.State, plan))
		}
	}
	var leftBehind []string
	if len(moves) > 0 {
		var err error
		if leftBehind, err = m.Mover.Do(ctx, m.Git, moves); err != nil {
			return nil, explainMove(err, "the sync")
		}
	}
	if len(leftBehind) > 0 {
		return nil, apierr.Fault(apierr.SyncRefused, listed(leftBehind),
			"the sync is made, but %s changed or could not be written just then, and so lacks the base's changes; mend that, or undo the sync with `recoup task rewind`", summary(leftBehind))
	}
	for i, plan := range plans {
		if err := m.updateSubmodules(ctx, given[i], plan); err != nil {
			return nil, err
		}
		m.announce(given[i], plan)
	}
	return result, nil
}

func moveOf(state worktree.State, plan *pb.SyncPlan) move.Move {
	before, after := plan.GetBefore(), plan.GetAfter()
	return move.Move{
		CommonDir: state.CommonDir,
		Ref:       "refs/heads/" + state.Branch,
		From:      before.GetCommit(),
		To:        after.GetCommit(),
		Reason:    worktree.SyncedWith + plan.GetBase().GetCommit(),
		Checkout: &move.Checkout{
			Dir:    state.Path,
			GitDir: state.GitDir,
			Files:  move.Trees{From: before.GetWorkTree(), To: after.GetWorkTree()},
			Index:  move.Trees{From: before.GetIndexTree(), To: after.GetIndexTree()},
		},
	}
}

// synced returns a source as its sync leaves it: the work now stands on that base.
func synced(given *pb.Source, state worktree.State, plan *pb.SyncPlan) *pb.Source {
	source := proto.CloneOf(given)
	k := state.Update(given)
	sources.SetBase(k, plan.GetBase())
	if plan.GetRewritesPushed() && source.GetPushed() != nil {
		source.Pushed.Rewritten = true
	}
	k.BranchTip = plan.GetAfter().GetCommit()
	source.Checkout = k
	return source
}

// updateSubmodules follows the pointers that a sync has moved. The next commit would else move them back.
func (m Merger) updateSubmodules(ctx context.Context, source *pb.Source, plan *pb.SyncPlan) error {
	dir := source.GetCheckout().GetPath()
	if _, err := os.Lstat(filepath.Join(dir, ".gitmodules")); err != nil {
		return nil
	}
	g := m.Git.In(dir).WithoutHooks().With("GIT_LITERAL_PATHSPECS=1")
	changes, err := g.DiffTrees(ctx, plan.GetBefore().GetWorkTree(), plan.GetAfter().GetWorkTree())
	for _, c := range changes {
		if c.New.IsSubmodule() {
			_, updateErr := g.Remote(ctx, git.TransferTimeout, "submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--", c.Path)
			err = cmp.Or(err, updateErr)
		}
	}
	return git.Quote(err, apierr.SyncRefused, "the sync is made, but a submodule is still at its old commit; run `git submodule update` in %s before you commit", dir)
}

func (m Merger) announce(source *pb.Source, plan *pb.SyncPlan) {
	base := fmt.Sprintf("%s at %.8s", plan.GetBase().GetBranch(), plan.GetBase().GetCommit())
	switch method := plan.GetMethod(); {
	case plan.GetBase().GetIsOwnBranch():
		m.Op.Notef("%s has taken in what was pushed to %s.", sources.Name(source), base)
	case method == byMerge:
		m.Op.Notef("Merged %s with %s.", sources.Name(source), base)
	case method == bySquash:
		m.Op.Notef("Made one commit of %s, on %s.", sources.Name(source), base)
	default:
		m.Op.Notef("Rebased %s onto %s.", sources.Name(source), base)
	}
	for _, note := range plan.GetNotes() {
		m.Op.Notef("%s", note)
	}
}
