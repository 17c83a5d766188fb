package api

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/pullrequest"
)

// ListBranches implements MaterializerService.
func (s *Server) ListBranches(ctx context.Context, req *pb.ListBranchesRequest) (*pb.ListBranchesResponse, error) {
	env := s.Host.Environments.FindOrOwn(req.GetEnvironmentId())
	resp, err := s.listBranches(ctx, env, req.GetSource())
	if err != nil {
		return nil, apierr.Safe(err, redact.New(env))
	}
	return resp, nil
}

func (s *Server) listBranches(ctx context.Context, env environ.Env, source *pb.Source) (*pb.ListBranchesResponse, error) {
	if err := check(source); err != nil || source.GetFolder() != "" {
		return nil, cmp.Or(err, apierr.Invalid("a folder has no branches"))
	}
	repo, err := s.Repos.Open(ctx, git.New(s.Host.Processes, env, ""), source.GetRepository())
	if err != nil {
		return nil, err
	}
	resolver, err := repo.Resolver(ctx, func(string, ...any) {})
	if err != nil {
		return nil, err
	}
	resolver.OffersOnlyLocal = source.GetLandsOnBase()
	resp := new(pb.ListBranchesResponse)
	resp.Branches, resp.DefaultBranch, err = resolver.Branches(ctx)
	return resp, err
}

// FindPullRequests implements MaterializerService.
func (s *Server) FindPullRequests(ctx context.Context, req *pb.FindPullRequestsRequest) (*pb.FindPullRequestsResponse, error) {
	env := s.Host.Environments.FindOrOwn(req.GetEnvironmentId())
	resp := new(pb.FindPullRequestsResponse)
	for _, source := range req.GetSources() {
		if check(source) == nil && source.GetFolder() == "" {
			resp.PullRequests = append(resp.PullRequests, s.relevant(ctx, env, source)...)
		}
	}
	return resp, nil
}

// relevant gives a look-up that failed as a pull request in no known state.
func (s *Server) relevant(ctx context.Context, env environ.Env, source *pb.Source) (found []*pb.PullRequest) {
	if named, err := sources.ParsePullRequest(source.GetPullRequest()); err == nil {
		pr, _ := s.dialer(env).Get(ctx, named)
		return []*pb.PullRequest{{Url: named.URL(), State: pr.State}}
	}
	branch := sources.ShortBranch(cmp.Or(source.GetBranch(), source.GetBase()))
	if !sources.IsBranchName(branch) {
		return nil
	}
	repo, err := s.Repos.Open(ctx, git.New(s.Host.Processes, env, ""), source.GetRepository())
	if err != nil {
		return []*pb.PullRequest{{}}
	}
	remote, _ := repo.Remote(ctx) // With none, it has no project.
	project, f, err := pullrequest.Client{Dialer: s.dialer(env), Repo: repo}.ProjectOf(ctx, remote)
	if errors.Is(err, forge.ErrUnknown) {
		return nil
	}
	var all []forge.PullRequest
	if err == nil {
		all, err = f.Find(ctx, project, forge.Branch{Project: project, Name: branch})
	}
	if err != nil {
		return []*pb.PullRequest{{Url: project.URL()}}
	}
	for _, pr := range all {
		// A default branch lives on after it has been merged into another.
		if branch != pr.DefaultBranch {
			found = append(found, &pb.PullRequest{Url: pr.URL, State: pr.State})
		}
	}
	return found
}

// FindRepository implements MaterializerService.
func (s *Server) FindRepository(ctx context.Context, req *pb.FindRepositoryRequest) (*pb.FindRepositoryResponse, error) {
	if !filepath.IsAbs(req.GetPath()) {
		return nil, apierr.Invalid("the path must be absolute")
	}
	repo, err := s.Repos.Open(ctx, git.New(s.Host.Processes, s.Host.Environments.FindOrOwn(""), ""), req.GetPath())
	if err != nil {
		return nil, err
	}
	return &pb.FindRepositoryResponse{Path: repo.Name}, nil
}
