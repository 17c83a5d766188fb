package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Short names for the contract's methods.
const (
	byDefault = pb.SyncMethod_SYNC_METHOD_UNSPECIFIED
	byRebase  = pb.SyncMethod_SYNC_METHOD_REBASE
	byMerge   = pb.SyncMethod_SYNC_METHOD_MERGE
	bySquash  = pb.SyncMethod_SYNC_METHOD_SQUASH
)

// planner works out the sync of one worktree. In each merge "ours" is the task, and "theirs" the base.
type planner struct {
	objects
	req   *pb.PlanSyncRequest
	found taskroot.Found
	plan  *pb.SyncPlan

	head, headTree string
	base, baseTree string
	// own are the commits that the base lacks.
	own []commit
	// fork is set where the own work is known to begin later than git would think.
	fork string
	// origin is set where some own commits lie before the fork. It is the fork's tree without them.
	origin string
	// rebased is set if every commit could be replayed with no conflict.
	rebased *replayed
}

// Plan works out what a sync would make of a worktree.
func (m Merger) Plan(ctx context.Context, req *pb.PlanSyncRequest) (*pb.SyncPlan, error) {
	found, err := m.inspect(ctx, req.GetSource())
	if err != nil {
		return nil, err
	}
	p := &planner{
		objects: objects{m.Git.At(found.State.Path, found.State.GitDir)},
		req:     req,
		found:   found,
		plan:    &pb.SyncPlan{SourceId: req.GetSource().GetId(), Base: req.GetBase()},
		head:    found.State.Head,
		base:    req.GetBase().GetCommit(),
	}
	return p.plan, git.Quote(p.run(ctx), apierr.SyncRefused, "git could not sync %s, so nothing was changed", p.name())
}

func (p *planner) name() string { return sources.Name(p.req.GetSource()) }

func (p *planner) run(ctx context.Context) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	before := p.plan.GetBefore()
	needsSquash := p.req.GetMethod() == bySquash && len(p.own) > 1
	hasLanded := p.req.GetForLanding() && len(p.own) == 0 && p.fork == ""
	if p.plan.GetBehind() == 0 && !needsSquash || hasLanded {
		p.plan.After, p.plan.HasNothingNew = before, len(p.own) == 0
		return nil
	}
	if err := p.chooseMethod(ctx); err != nil {
		return err
	}
	committed, err := p.mergeCommitted(ctx)
	if err != nil {
		return err
	}
	files, err := p.mergeFiles(ctx, committed)
	if err != nil {
		return err
	}
	if !files.isClean() {
		if files.tree, err = p.resolve(ctx, files); files.tree == "" || err != nil {
			return err
		}
	}
	tree, err := p.settleCommitted(ctx, committed, files.tree)
	if err != nil {
		return err
	}
	after := &pb.WorktreeContent{WorkTree: files.tree}
	if after.Commit, err = p.writeCommits(ctx, tree); err != nil {
		return err
	}
	if after.IndexTree, err = p.mergeIndex(ctx, tree, files.tree); err != nil {
		return err
	}
	p.plan.After, p.plan.HasNothingNew = after, after.GetCommit() == p.base
	p.plan.RewritesPushed, err = p.rewritesPushed(ctx)
	return err
}

// rewritesPushed is what lets a push be forced. The commit that it would replace must be one that the task had.
func (p *planner) rewritesPushed(ctx context.Context) (bool, error) {
	pushed := p.req.GetSource().GetPushed().GetCommit()
	if pushed == "" || p.req.GetMethod() != byRebase || p.req.GetForLanding() {
		return false, nil
	}
	if had, err := p.git.IsAncestor(ctx, pushed, p.head); !had || err != nil {
		return false, err
	}
	has, err := p.git.IsAncestor(ctx, pushed, p.plan.GetAfter().GetCommit())
	return !has, err
}

// read finds what the worktree holds, and which commits are its own.
func (p *planner) read(ctx context.Context) error {
	trees, err := p.treesOf(ctx, p.head, p.base)
	if err != nil {
		return err
	}
	p.headTree, p.baseTree = trees[0], trees[1]
	p.plan.Before = &pb.WorktreeContent{Commit: p.head, IndexTree: p.headTree, WorkTree: p.headTree}
	if !p.req.GetForLanding() {
		if err := addUncommitted(ctx, p.git, p.found, p.plan.GetBefore()); err != nil {
			return err
		}
	}
	behind, err := p.countBehind(ctx, p.head, p.base)
	if err != nil {
		return err
	}
	p.plan.Behind = int32(behind)
	if p.fork, err = p.findFork(ctx, p.req.GetSource(), p.head, p.req.GetBase()); err != nil {
		return err
	}
	if p.fork != "" {
		p.plan.Behind = max(p.plan.GetBehind(), 1) // A base that has only dropped commits has moved too.
	}
	if p.own, err = p.listCommits(ctx, p.ownRevisions()...); err != nil {
		return err
	}
	return p.keepDroppedWork(ctx)
}

func (p *planner) ownRevisions() []string {
	if p.fork == "" {
		return []string{p.head, "^" + p.base}
	}
	return []string{p.head, "^" + p.base, "^" + p.fork}
}

func (p *planner) hasMerges() bool {
	return slices.ContainsFunc(p.own, func(c commit) bool { return len(c.parents) != 1 })
}

func (p *planner) chooseMethod(ctx context.Context) error {
	p.plan.Method = p.req.GetMethod()
	switch {
	case len(p.own) == 0:
		p.plan.Method = byRebase // The branch only moves forward.
	case p.req.GetMethod() != byDefault:
	case p.fork != "" && (p.req.GetForLanding() || p.req.GetBase().GetIsOwnBranch()):
		p.plan.Method = byRebase // A merge would put the commits that the target has dropped back into its history.
	case p.fork == "" && p.hasMerges():
		p.plan.Method = byMerge
	default:
		unpushed, err := p.git.Text(ctx, "rev-list", p.head, "^"+p.base, "--not", "--remotes", "--")
		if err != nil {
			return err
		}
		p.plan.Method = byRebase
		if slices.ContainsFunc(p.own, func(c commit) bool { return !strings.Contains(unpushed, c.id) }) {
			p.plan.Method = byMerge
		}
	}
	if p.fork != "" && p.plan.GetMethod() == byMerge {
		p.notef("The history of %s still has commits that %s no longer has, such as %.8s. Land it with --squash to leave them out.",
			p.name(), p.req.GetBase().GetBranch(), p.fork)
	}
	return nil
}

// mergeCommitted merges the branch's commits with the base. It tries them one by one first, which
// passes over those that the base has under other names.
func (p *planner) mergeCommitted(ctx context.Context) (merged, error) {
	if p.plan.GetMethod() != byMerge && !p.hasMerges() {
		r, err := p.replay(ctx, p.own, p.baseTree, "")
		if err != nil {
			return merged{}, err
		}
		if !r.conflicted {
			p.rebased = &r
			return merged{tree: r.tree}, nil
		}
		if r.lastInBase != "" {
			p.fork = r.lastInBase
		}
	}
	return p.combineOwn(ctx, p.headTree)
}

// mergeFiles merges all the work, committed or not, so that one resolution settles every conflict.
func (p *planner) mergeFiles(ctx context.Context, committed merged) (merged, error) {
	work := p.plan.GetBefore().GetWorkTree()
	switch {
	case work == p.headTree:
		return committed, nil
	case committed.isClean():
		return p.mergeTrees(ctx, p.headTree, work, committed.tree)
	}
	return p.combineOwn(ctx, work)
}

// combineOwn merges the task's own work in a tree with the base.
func (p *planner) combineOwn(ctx context.Context, tree string) (merged, error) {
	if p.origin != "" {
		return p.mergeTrees(ctx, p.origin, tree, p.baseTree)
	}
	return p.combine(ctx, tree, p.head, p.base, p.fork)
}

// settleCommitted returns the tree that the branch is to have. Where its commits
// conflicted, that is the resolved file less what was uncommitted in it.
func (p *planner) settleCommitted(ctx context.Context, committed merged, files string) (string, error) {
	work := p.plan.GetBefore().GetWorkTree()
	switch {
	case committed.isClean():
		return committed.tree, nil
	case work == p.headTree:
		return files, nil
	}
	without, err := p.mergeTrees(ctx, work, p.headTree, files)
	if err != nil {
		return "", err
	}
	var apart, entangled []string
	for _, path := range committed.conflicts {
		if slices.Contains(without.conflicts, path) {
			entangled = append(entangled, path)
		} else {
			apart = append(apart, path)
		}
	}
	if len(entangled) > 0 {
		p.notef("In %s, what was uncommitted in %s lay in the conflict itself, and so is committed with its resolution.", p.name(), summary(entangled))
	}
	tree, err := p.takePaths(ctx, committed.tree, apart, without.tree)
	if err != nil {
		return "", err
	}
	return p.takePaths(ctx, tree, entangled, files)
}

// writeCommits returns the branch's new tip, which has the tree.
func (p *planner) writeCommits(ctx context.Context, tree string) (string, error) {
	w, err := p.writer(ctx)
	if err != nil {
		return "", err
	}
	branch, base := p.found.State.Branch, p.req.GetBase().GetBranch()
	switch method := p.plan.GetMethod(); {
	case method != byRebase && tree == p.baseTree && p.req.GetForLanding():
		return p.base, nil
	case method == byMerge && p.req.GetForLanding():
		return w.write(ctx, commit{tree: tree, parents: []string{p.base, p.head}, message: fmt.Sprintf("Merge branch '%s'\n\n%s\n", branch, p.req.GetTitle())})
	case method == byMerge:
		return w.write(ctx, commit{tree: tree, parents: []string{p.head, p.base}, message: fmt.Sprintf("Merge branch '%s' into %s\n", base, branch)})
	case method == bySquash:
		return w.writeLine(ctx, p.base, []commit{squash(p.own, p.req.GetTitle(), tree)})
	case p.rebased != nil:
		return w.writeLine(ctx, p.base, p.rebased.commits)
	}
	r, err := p.replay(ctx, p.own, p.baseTree, tree)
	if err != nil {
		return "", err
	}
	if r.tree != tree { // The work is all in merges, which a rebase drops.
		r.commits = append(r.commits, commit{tree: tree, message: p.req.GetTitle() + "\n"})
	}
	return w.writeLine(ctx, p.base, r.commits)
}

// mergeIndex keeps what was staged staged.
func (p *planner) mergeIndex(ctx context.Context, committed, files string) (string, error) {
	before := p.plan.GetBefore()
	if before.GetIndexTree() == before.GetWorkTree() && before.GetIndexTree() != p.headTree {
		return files, nil
	}
	staged, err := p.mergeTrees(ctx, p.headTree, before.GetIndexTree(), committed)
	if err != nil || staged.isClean() {
		return staged.tree, err
	}
	p.notef("In %s, what was staged in %s conflicted, and is no longer staged.", p.name(), summary(staged.conflicts))
	return p.takePaths(ctx, staged.tree, staged.conflicts, committed)
}

func (p *planner) notef(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, validText(fmt.Sprintf(format, args...)))
}
