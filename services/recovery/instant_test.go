package recovery

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/server/service"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// instant is an executor that does no work, so that a benchmark times recovery alone.
// Its gate is red until a fix has been applied.
type instant struct {
	executorv1.UnimplementedCommandServiceServer
	executorv1.UnimplementedPatchServiceServer
	executorv1.UnimplementedSessionServiceServer
	executorv1.UnimplementedWorkspaceServiceServer
}

var instantExecutor = service.Definition{Name: service.Executor, Open: func(context.Context, *service.Runtime) (service.Service, error) { return instant{}, nil }}

func (i instant) Register(r grpc.ServiceRegistrar) {
	executorv1.RegisterCommandServiceServer(r, i)
	executorv1.RegisterPatchServiceServer(r, i)
	executorv1.RegisterSessionServiceServer(r, i)
	executorv1.RegisterWorkspaceServiceServer(r, i)
}

func (instant) Busy(context.Context) bool { return false }

func (instant) Close() error { return nil }

func (instant) RunCommand(req *executorv1.RunCommandRequest, s grpc.ServerStreamingServer[executorv1.RunCommandResponse]) error {
	result := &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_PASSED}
	if strings.HasPrefix(req.GetOperation().GetName(), "recheck") {
		result = redGate
	}
	return s.Send(&executorv1.RunCommandResponse{Result: result})
}

func (instant) TakeSnapshot(req *executorv1.TakeSnapshotRequest, s grpc.ServerStreamingServer[executorv1.TakeSnapshotResponse]) error {
	return s.Send(&executorv1.TakeSnapshotResponse{Result: &executorv1.Snapshot{Id: req.GetSnapshotId()}})
}

func (instant) CreateScratch(_ *executorv1.CreateScratchRequest, s grpc.ServerStreamingServer[executorv1.CreateScratchResponse]) error {
	return s.Send(&executorv1.CreateScratchResponse{Result: &executorv1.Scratch{}})
}

func (instant) CapturePatch(req *executorv1.CapturePatchRequest, s grpc.ServerStreamingServer[executorv1.CapturePatchResponse]) error {
	return s.Send(&executorv1.CapturePatchResponse{Result: &commonv1.Patch{
		Id: req.GetPatchId(), Root: req.GetGateDirectory(), Digest: "digest", Changes: []*commonv1.Change{{Path: []byte("main.go")}},
	}})
}

func (instant) ApplyPatch(context.Context, *executorv1.ApplyPatchRequest) (*executorv1.ApplyPatchResponse, error) {
	return &executorv1.ApplyPatchResponse{}, nil
}

func (instant) RemoveScratch(context.Context, *executorv1.RemoveScratchRequest) (*executorv1.RemoveScratchResponse, error) {
	return &executorv1.RemoveScratchResponse{}, nil
}

func (instant) CloseSession(context.Context, *executorv1.CloseSessionRequest) (*executorv1.CloseSessionResponse, error) {
	return &executorv1.CloseSessionResponse{}, nil
}

func (instant) AcquireLease(_ context.Context, req *executorv1.AcquireLeaseRequest) (*executorv1.AcquireLeaseResponse, error) {
	return &executorv1.AcquireLeaseResponse{Lease: &executorv1.Lease{Paths: req.GetPaths(), AcquiredAt: timestamppb.Now()}}, nil
}

func (instant) ReleaseLease(context.Context, *executorv1.ReleaseLeaseRequest) (*executorv1.ReleaseLeaseResponse, error) {
	return &executorv1.ReleaseLeaseResponse{}, nil
}

func (instant) ReadChanges(*executorv1.ReadChangesRequest, grpc.ServerStreamingServer[executorv1.ReadChangesResponse]) error {
	return nil
}
