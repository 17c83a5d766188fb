package merge

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// FindBase says where a source's base is now.
func (m Merger) FindBase(ctx context.Context, req *pb.FindBaseRequest) (*pb.FindBaseResponse, error) {
	source, resp := req.GetSource(), new(pb.FindBaseResponse)
	repo, err := m.Repos.Open(ctx, m.Git, source.GetRepository())
	if err != nil {
		return nil, err
	}
	if name := req.GetLocalBranch(); name != "" {
		resp.Base, err = localBranch(ctx, repo, name)
		return resp, err
	}
	branch := source.GetCheckout().GetBaseBranch()
	if branch == "" {
		return nil, apierr.Fault(apierr.SyncRefused, nil, "%s started from a tag or a commit, which does not move; `recoup task land --into BRANCH` names a branch for it", sources.Name(source))
	}
	if source.GetBase() == sources.Head && !sources.IsURL(source.GetRepository()) {
		if resp.Base, err = localBranch(ctx, repo, branch); apierr.FaultOf(err).GetCategory() != apierr.BaseBranchMissing {
			return resp, err
		}
	}

	resolver, err := repo.Resolver(ctx, func(format string, args ...any) { resp.Notes = append(resp.Notes, fmt.Sprintf(format, args...)) })
	if err != nil {
		return nil, err
	}
	resolver.Use = "syncs with"
	name := branch
	if strings.HasSuffix(source.GetBase(), "/"+branch) {
		name = source.GetBase() // It names the remote.
	}
	var base repository.Base
	if req.GetCached() {
		base, err = resolver.ResolveCached(ctx, name)
	} else {
		base, err = resolver.Resolve(ctx, name, source.GetStrictBase())
	}
	if base.Replaces != "" {
		resp.Notes = append(resp.Notes, fmt.Sprintf("The branch %s is gone from %s, so the task syncs with its default, %s.", base.Replaces, repo.Name, base.Branch))
	}
	resp.Base = &pb.Base{Branch: cmp.Or(base.Branch, branch), Ref: base.Ref, Commit: base.Commit}
	return resp, err
}

// localBranch follows a branch that has been renamed.
func localBranch(ctx context.Context, repo *repository.Repository, name string) (*pb.Base, error) {
	ref := "refs/heads/" + name
	commit, err := repo.Commit(ctx, ref)
	if commit != "" || err != nil {
		return &pb.Base{Branch: name, Ref: ref, Commit: commit}, err
	}
	if renamed, _ := worktree.NewNamesOf(ctx, repo.Git(), name); len(renamed) == 1 {
		return localBranch(ctx, repo, renamed[0])
	}
	resolver, err := repo.Resolver(ctx, func(string, ...any) {})
	if err != nil {
		return nil, err
	}
	return nil, resolver.ErrNoLocalBranch(name)
}
