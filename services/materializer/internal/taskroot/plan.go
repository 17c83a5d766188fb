package taskroot

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// branches is a source's base and branch, with the gaps filled in from its pull request.
type branches struct {
	base, branch string
	pullRequest  int
}

func (s *stage) requestedBranches(ctx context.Context, source *pb.Source) branches {
	w := branches{base: source.GetBase(), branch: source.GetBranch()}
	named, err := sources.ParsePullRequest(source.GetPullRequest())
	if err != nil {
		return w
	}
	w.pullRequest = named.Number
	pr, err := forge.Dialer{Env: s.op.Env, Processes: s.procs}.Get(ctx, named)
	if err != nil {
		s.op.Notef("Warning: cannot look up %s, so its branches are not known: %s", named.URL(), apierr.From(forge.Fault(err)).Message)
		return w
	}
	// The forge's word is checked like the user's.
	if sources.IsBranchName(pr.Base.Name) {
		w.base = cmp.Or(w.base, pr.Base.Name)
	}
	if sources.IsBranchName(pr.Head.Name) && !pr.IsFork() {
		w.branch = cmp.Or(w.branch, pr.Head.Name)
	}
	return w
}

func (s *stage) planWorktree(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source) error {
	resolver, err := repo.Resolver(ctx, s.op.Notef)
	if err != nil {
		return err
	}
	if carried := source.GetCarried(); carried != nil {
		proto.Merge(e.Checkout, carried.GetCheckout())
		err = setRemotes(ctx, repo, carried)
	} else {
		err = s.resolveStart(ctx, e, resolver, source)
	}
	if err != nil {
		return err
	}
	k := e.Checkout
	k.Branch = k.GetRemoteBranch()
	// The user may well have a pull request's branch, and then the task's gets another name here.
	if taken := resolver.CheckBranch(k.GetBranch()); k.GetBranch() == "" || taken != nil && (source.GetBranch() == "" || resolver.IsShared()) {
		wanted := sources.BranchFor(source.GetBranchTemplate(), s.slug, ids.Short(s.TaskID))
		k.Branch = resolver.FreeBranch(wanted, func(name string) bool { return s.claimBranch(repo, name) })
	}
	k.RemoteBranch = cmp.Or(k.GetRemoteBranch(), k.GetBranch())
	k.CommonDir = repo.CommonDir
	e.Worktree = &worktree.Worktree{CommonDir: repo.CommonDir, Path: k.GetPath(), Branch: k.GetBranch(), BaseCommit: k.GetBaseCommit()}
	return nil
}

func setRemotes(ctx context.Context, mirror *repository.Repository, carried *pb.Carried) error {
	return errors.Join(mirror.SetOrigin(ctx, carried.GetRemoteUrl()), mirror.SetFork(ctx, carried.GetForkUrl()))
}

type branchClaim struct{ commonDir, name string }

// claimBranch keeps two tasks of one title from choosing the same name before either has made its branch.
func (s *stage) claimBranch(repo *repository.Repository, name string) bool {
	owner, _ := s.claimedBranches.LoadOrStore(branchClaim{repo.CommonDir, name}, s)
	return owner == s
}

func (s *stage) releaseBranches() {
	for claim := range s.claimedBranches.Range {
		s.claimedBranches.CompareAndDelete(claim, s)
	}
}

// resolveStart fills in what a worktree starts from, and the branch that was asked for, if any.
func (s *stage) resolveStart(ctx context.Context, e *entry, resolver *repository.Resolver, source *pb.Source) error {
	if pr, err := sources.ParsePullRequest(source.GetPullRequest()); err == nil {
		if err := resolver.UseRemoteOf(ctx, pr.Project); err != nil {
			return err
		}
	}
	want := s.requestedBranches(ctx, source)
	resolver.OffersOnlyLocal = source.GetLandsOnBase()
	base, err := resolver.Resolve(ctx, want.base, source.GetStrictBase())
	if err != nil {
		return err
	}
	if source.GetLandsOnBase() {
		if err := resolver.CheckLandsOn(base, want.base); err != nil {
			return err
		}
	}
	if base.Replaces != "" {
		s.healed(commonv1.HealKind_HEAL_KIND_BASE_BRANCH, "the branch %s is gone from %s, so the base is now its default, %s.", base.Replaces, resolver.Name, base.Branch)
		e.Base = base.Branch
	} else if want.pullRequest != 0 {
		e.Base = want.base
	}
	start := base
	if want.branch != "" || want.pullRequest != 0 {
		if tip, found, err := resolver.Continue(ctx, want.branch, want.pullRequest); err != nil {
			return err
		} else if found {
			start = tip
		} else if want.pullRequest != 0 {
			return apierr.Fault(apierr.SourceMissing, nil, "%s does not have the pull request %s; check the URL and the repository", resolver.Name, source.GetPullRequest())
		}
	}
	if start, err = resolver.Inherit(ctx, start, source.GetInheritedCommits()); err != nil {
		return err
	}

	k := e.Checkout
	k.BaseRef, k.BaseCommit, k.BaseBranch, k.Remote, k.RemoteBranch = start.Ref, start.Commit, base.Branch, base.Remote, want.branch
	return nil
}

// Plan settles where a source starts, for a worktree on another host.
func (r *Roots) Plan(ctx context.Context, op *operation.Op, source *pb.Source) (*pb.Source, error) {
	s := &stage{root: &root{Roots: r, op: op, git: git.New(r.procs, op.Env, "")}}
	o, err := s.locate(ctx, source)
	if err != nil {
		return nil, err
	}
	resolver, err := o.repo.Resolver(ctx, op.Notef)
	if err != nil {
		return nil, err
	}
	e := &entry{Checkout: new(pb.Checkout)}
	if err := s.resolveStart(ctx, e, resolver, source); err != nil {
		return nil, err
	}
	if source.GetBase() == sources.Head && o.repo.Checkout != "" && o.repo.Dirty(ctx) {
		op.Notef(staysBehind, o.repo.Checkout)
	}
	s.noteSubfolder(source, o.repo.Checkout)
	for _, announce := range s.heals {
		announce()
	}
	planned := e.describe(source)
	planned.Checkout, planned.Carried = nil, &pb.Carried{Checkout: e.Checkout, RemoteUrl: sources.Portable(o.repo.URL(ctx, e.Checkout.GetRemote()))}
	if fork, _ := o.repo.PushRemote(ctx, e.Checkout.GetRemoteBranch(), e.Checkout.GetRemote()); fork != e.Checkout.GetRemote() {
		planned.Carried.ForkUrl = sources.Portable(o.repo.URL(ctx, fork))
	}
	if e.Checkout.Remote = ""; planned.GetCarried().GetRemoteUrl() != "" {
		e.Checkout.Remote = "origin"
	}
	return planned, nil
}
