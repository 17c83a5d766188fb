package api

import (
	"cmp"
	"context"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
	"github.com/recoup/recoup/services/materializer/internal/pullrequest"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

// forgeRequest is what the requests about a source's pull request have in common.
type forgeRequest interface {
	GetSource() *pb.Source
	GetEnvironmentId() string
}

func (s *Server) dialer(env environ.Env) forge.Dialer {
	return forge.Dialer{Env: env, Processes: s.Host.Processes, Memory: &s.forges}
}

// withPullRequest needs no worktree, and so goes on while that is busy or deleted.
func (s *Server) withPullRequest(req forgeRequest, work func(pullrequest.Client) error) error {
	source := req.GetSource()
	if err := check(source); err != nil {
		return err
	}
	if source.GetCheckout().GetCommonDir() == "" {
		return apierr.Invalid("the source has no worktree, and so no pull request")
	}
	env, err := s.Host.Environments.Find(req.GetEnvironmentId())
	if err != nil {
		return err
	}
	g := git.New(s.Host.Processes, env, "").WithCredentials(source.GetRepository(), sources.SecretVariable(source.GetRepository()))
	repo := repository.At(g, source.GetCheckout().GetCommonDir())
	if err := work(pullrequest.Client{Dialer: s.dialer(env), Repo: repo, Source: source}); err != nil {
		return apierr.Safe(forge.Fault(err), redact.New(env))
	}
	return nil
}

// asRefusal makes an answer of what the forge will not do, since asking again is of no use.
func asRefusal(err error, c pullrequest.Client, refusal *string) error {
	if forge.IsRefusal(err) {
		*refusal = apierr.Safe(forge.Fault(err), redact.New(c.Dialer.Env)).Message
		return nil
	}
	return err
}

// ReadPullRequest implements ForgeService.
func (s *Server) ReadPullRequest(ctx context.Context, req *pb.ReadPullRequestRequest) (*pb.ReadPullRequestResponse, error) {
	resp := new(pb.ReadPullRequestResponse)
	return resp, s.withPullRequest(req, func(c pullrequest.Client) (err error) {
		resp.Report, err = c.Read(ctx, req)
		return err
	})
}

// RerunChecks implements ForgeService.
func (s *Server) RerunChecks(ctx context.Context, req *pb.RerunChecksRequest) (*pb.RerunChecksResponse, error) {
	resp := new(pb.RerunChecksResponse)
	return resp, s.withPullRequest(req, func(c pullrequest.Client) error {
		return asRefusal(c.Rerun(ctx, req.GetCheckIds()), c, &resp.Refusal)
	})
}

// ReplyToReview implements ForgeService.
func (s *Server) ReplyToReview(ctx context.Context, req *pb.ReplyToReviewRequest) (*pb.ReplyToReviewResponse, error) {
	err := ids.Check("key", req.GetKey())
	if req.GetCommit() != "" {
		err = cmp.Or(err, checkCommits(req.GetCommit()))
	}
	if err != nil {
		return nil, err
	}
	resp := new(pb.ReplyToReviewResponse)
	return resp, s.withPullRequest(req, func(c pullrequest.Client) error {
		return asRefusal(c.Reply(ctx, req), c, &resp.Refusal)
	})
}

// findSide is FindBase for one of a pull request's branches.
func (s *Server) findSide(ctx context.Context, req *pb.FindBaseRequest) (*pb.FindBaseResponse, error) {
	if req.GetSide() == pb.PullRequestSide_PULL_REQUEST_SIDE_BASE {
		if err := checkBranch(req.GetBaseBranch()); err != nil {
			return nil, err
		}
	}
	resp := new(pb.FindBaseResponse)
	return resp, s.withPullRequest(req, func(c pullrequest.Client) (err error) {
		resp.Base, err = c.Fetch(ctx, req.GetSide(), req.GetBaseBranch())
		return err
	})
}
