package rpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

// diskFullHeader comes with the answer to a health check while the server's disk is full.
// The server stays ready, since removing a task is how its callers make room.
const diskFullHeader = "recoup-disk-full"

// Check implements the health service.
func (r *readiness) Check(ctx context.Context, req *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if r.diskIsFull != nil && r.diskIsFull() {
		if err := grpc.SetHeader(ctx, metadata.Pairs(diskFullHeader, "true")); err != nil {
			return nil, err
		}
	}
	return r.Server.Check(ctx, req)
}

// ReportDisk has health checks say when the disk is full. Call it before Serve.
func (s *Server) ReportDisk(isFull func() bool) { s.health.diskIsFull = isFull }

// DiskIsFull reports whether a server answers that its disk is full.
func DiskIsFull(ctx context.Context, conn *grpc.ClientConn) bool {
	var header metadata.MD
	_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.Header(&header))
	return err == nil && len(header.Get(diskFullHeader)) > 0
}
