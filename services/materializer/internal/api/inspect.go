package api

import (
	"context"
	"strings"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/merge"
)

// InspectSources implements MaterializerService.
func (s *Server) InspectSources(ctx context.Context, req *pb.InspectSourcesRequest) (*pb.InspectSourcesResponse, error) {
	if err := check(req.GetSources()...); err != nil {
		return nil, err
	}
	env := s.Host.Environments.FindOrOwn(req.GetEnvironmentId())
	secrets := redact.New(env)
	faultOf := func(err error) *commonv1.Fault {
		if err == nil {
			return nil
		}
		return apierr.FaultOf(apierr.Safe(err, secrets))
	}
	resp := new(pb.InspectSourcesResponse)
	for _, source := range req.GetSources() {
		// A folder has no commit, nor has a source that is not on disk yet.
		if source.GetCheckout().GetBaseCommit() == "" {
			continue
		}
		found, err := s.Roots.Inspect(ctx, git.New(s.Host.Processes, env, ""), source)
		if err != nil {
			return nil, apierr.Safe(err, secrets)
		}
		state := &pb.SourceState{SourceId: source.GetId(), Problem: faultOf(found.State.Problem)}
		resp.States = append(resp.States, state)
		if state.GetProblem() != nil {
			continue
		}
		state.Checkout = found.State.Update(source)
		state.CurrentBranch = strings.ToValidUTF8(found.State.Current, "\uFFFD")
		state.Unfinished = faultOf(found.State.Unfinished())
		if req.GetWithTrees() && !sources.IsLink(source) {
			// Ignore the error: with no tree, the gate only runs once more than it had to.
			state.Tree, _ = merge.WorkTree(ctx, git.New(s.Host.Processes, env, ""), found)
		}
		for _, link := range found.Worktree.IntactSetupLinks() {
			state.SetupLinks = append(state.SetupLinks, []byte(link))
		}
	}
	return resp, nil
}
