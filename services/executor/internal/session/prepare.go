package session

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/agents"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// PrepareAgent implements SessionService.
func (s *Server) PrepareAgent(ctx context.Context, req *executorv1.PrepareAgentRequest) (*executorv1.PrepareAgentResponse, error) {
	resp := new(executorv1.PrepareAgentResponse)
	profile, err := agents.Resolve(req.GetAgent())
	if err != nil || profile.GetNpmPackage() == "" {
		return resp, err
	}
	pkg, err := agents.ParsePackage(profile.GetNpmPackage())
	if err != nil {
		return nil, err
	}
	owner, preparation := req.GetOperation().GetOwner(), npmruntime.NewPreparation()
	s.mu.Lock()
	defer s.mu.Unlock()
	started, err := s.host.Operations.Start(ctx, req.GetOperation(), func(ctx context.Context, op *operation.Op) (proto.Message, error) {
		context.AfterFunc(ctx, func() { s.takePreparation(owner) })
		s.runtimes.Prepare(ctx, npmruntime.Request{Package: pkg, Env: agents.Environment(profile, op.Env)}, preparation)
		return resp, ctx.Err()
	})
	if started {
		s.preparations[owner] = preparation
	}
	return resp, err
}

// takePreparation returns an owner's preparation once, and else nil.
func (s *Server) takePreparation(owner string) *npmruntime.Preparation {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.preparations, owner)
	return s.preparations[owner]
}
