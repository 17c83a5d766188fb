package patch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/store/snapshot"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// restorePrefix begins the id that a restore gives to its lease, its journal and
// its snapshot of the present.
const restorePrefix = "before-restore-"

// RestoreSnapshot implements PatchService.
func (s *Server) RestoreSnapshot(req *executorv1.RestoreSnapshotRequest, stream executorv1.PatchService_RestoreSnapshotServer) error {
	// The id follows from the request, so that a repeat after a crash finds the
	// snapshot of what was really there before.
	key := req.GetOperation().GetOwner() + "/" + req.GetOperation().GetName() + "/" + req.GetSnapshotId()
	id := fmt.Sprintf("%s%.8x", restorePrefix, sha256.Sum256([]byte(key)))
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*executorv1.Snapshot, error) {
			before, err := s.restoreOnce(ctx, op, id, req.GetSnapshotId())
			if err != nil {
				return nil, err
			}
			return snapshotToProto(id, before), nil
		},
		func(progress *hostv1.Progress, result *executorv1.Snapshot) error {
			return stream.Send(&executorv1.RestoreSnapshotResponse{Progress: progress, Result: result})
		})
}

func (s *Server) restoreOnce(ctx context.Context, op *operation.Op, id, snapshotID string) (_ *snapshot.Snapshot, err error) {
	end, err := s.begin(ctx, "snapshot_id", snapshotID)
	if err != nil {
		return nil, err
	}
	defer end()
	if done, err := s.journal.Applied(id); err != nil {
		return nil, err
	} else if done {
		return s.snapshots.Load(id)
	}
	then, err := s.snapshots.Load(snapshotID)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, apierr.New(apierr.NotFound, "there is no snapshot %s; check the id, and mind that snapshots are kept for %d days", snapshotID, recordLife/day)
	} else if err != nil {
		return nil, err
	}

	_, err = s.leases.Acquire(ctx, lease.Request{ID: id, Kind: executorv1.LeaseKind_LEASE_KIND_FREEZE, Paths: []string{then.Root}})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.leases.Release(context.WithoutCancel(ctx), id)) }()
	return s.restore(ctx, op, id, then)
}

func (s *Server) restore(ctx context.Context, op *operation.Op, id string, then *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	if _, err := gitstate.Root(ctx, s.git(op), then.Root); err != nil {
		return nil, err
	}
	s.checkpoint(ctx, op.Env, then.Root)
	now, err := s.snapshots.Take(ctx, s.git(op), then.Root)
	if err != nil {
		return nil, err
	}
	if len(now.Unreadable) > 0 {
		op.Notef("The restore passes over what may not be read: %s.", tree.List(now.Unreadable))
	}
	work, remove, err := s.bin.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	changes, err := s.snapshots.Changes(ctx, s.git(op), now, then, work)
	if err != nil {
		return nil, err
	}
	if err := s.snapshots.Save(id, now); err != nil {
		return nil, err
	}
	_, unpin, err := s.leases.Pin(id)
	if err != nil {
		return nil, err
	}
	defer unpin()
	return now, s.journal.Apply(id, then.Root, changes)
}

// releaseRestoreLeases thaws what a restore held when its process died.
func (s *Server) releaseRestoreLeases() (err error) {
	for _, l := range s.leases.List() {
		if strings.HasPrefix(l.ID, restorePrefix) {
			err = errors.Join(err, s.leases.Release(context.Background(), l.ID))
		}
	}
	return err
}
