package patch

import (
	"context"
	"errors"
	"io/fs"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/snapshot"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// TakeSnapshot implements PatchService.
func (s *Server) TakeSnapshot(req *executorv1.TakeSnapshotRequest, stream executorv1.PatchService_TakeSnapshotServer) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*executorv1.Snapshot, error) {
			return s.takeSnapshot(ctx, op, req.GetSnapshotId(), req.GetDirectory())
		},
		func(progress *hostv1.Progress, result *executorv1.Snapshot) error {
			return stream.Send(&executorv1.TakeSnapshotResponse{Progress: progress, Result: result})
		})
}

func (s *Server) takeSnapshot(ctx context.Context, op *operation.Op, id, dir string) (*executorv1.Snapshot, error) {
	end, err := s.begin(ctx, "snapshot_id", id)
	if err != nil {
		return nil, err
	}
	defer end()
	root, err := gitstate.Root(ctx, s.git(op), dir)
	if err != nil {
		return nil, err
	}
	// A snapshot is never replaced: a repeat gets the first.
	snap, err := s.snapshots.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		if snap, err = s.snapshots.Take(ctx, s.git(op), root); err == nil {
			err = s.snapshots.Save(id, snap)
		}
	}
	if err != nil {
		return nil, err
	}
	if snap.Root != root {
		return nil, apierr.Invalid("snapshot %s is of %s; choose another id", id, snap.Root)
	}
	if len(snap.Unreadable) > 0 {
		op.Notef("The snapshot passes over what may not be read: %s.", tree.List(snap.Unreadable))
	}
	return snapshotToProto(id, snap), nil
}

func snapshotToProto(id string, snap *snapshot.Snapshot) *executorv1.Snapshot {
	return &executorv1.Snapshot{Id: id, Root: snap.Root, SavedFiles: int32(snap.SavedFiles())}
}
