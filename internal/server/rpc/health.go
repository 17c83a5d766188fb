package rpc

import (
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// liveness is the health of the process alone. The empty name is its readiness.
const liveness = "liveness"

type readiness struct {
	*health.Server
	// diskIsFull may be nil.
	diskIsFull func() bool

	mu    sync.Mutex
	parts map[string]bool
}

func newReadiness() *readiness {
	r := &readiness{Server: health.NewServer(), parts: map[string]bool{}}
	r.SetServingStatus(liveness, grpc_health_v1.HealthCheckResponse_SERVING)
	return r
}

// SetReady says whether one part of the process can work. The server is ready when all can.
func (s *Server) SetReady(part string, ready bool) {
	r := s.health
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parts[part] = ready
	status := grpc_health_v1.HealthCheckResponse_SERVING
	if slices.Contains(slices.Collect(maps.Values(r.parts)), false) {
		status = grpc_health_v1.HealthCheckResponse_NOT_SERVING
	}
	r.SetServingStatus("", status)
}
