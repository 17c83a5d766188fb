// Package npmcache serves CacheService, which repairs npm's cache of an agent.
package npmcache

import (
	"context"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/agents"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// Server implements CacheService.
type Server struct {
	executorv1.UnimplementedCacheServiceServer

	host       *host.Host
	runtimes   *npmruntime.Runtimes
	sessionEnv func(id string) (environ.Env, error)
}

// NewServer returns a server that finds a session's variables with sessionEnv.
func NewServer(h *host.Host, runtimes *npmruntime.Runtimes, sessionEnv func(id string) (environ.Env, error)) *Server {
	return &Server{host: h, runtimes: runtimes, sessionEnv: sessionEnv}
}

// RepairRuntimeCache implements CacheService.
func (s *Server) RepairRuntimeCache(ctx context.Context, req *executorv1.RepairRuntimeCacheRequest) (*executorv1.RepairRuntimeCacheResponse, error) {
	pkg, err := agents.ParsePackage(req.GetPackageSpec())
	if err != nil {
		return nil, err
	}
	env, err := s.host.Environments.Find("")
	if req.GetSessionId() != "" {
		env, err = s.sessionEnv(req.GetSessionId())
	}
	if err != nil {
		return nil, err
	}
	removed, err := s.runtimes.Repair(ctx, env, pkg)
	return &executorv1.RepairRuntimeCacheResponse{Removed: removed}, err
}
