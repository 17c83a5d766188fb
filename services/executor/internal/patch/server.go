// Package patch serves PatchService: snapshots, scratch copies, and the only
// way by which a fix reaches a live tree.
package patch

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/keylock"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/patch/blob"
	"github.com/recoup/recoup/services/executor/internal/patch/gitstate"
	"github.com/recoup/recoup/services/executor/internal/patch/gobstore"
	"github.com/recoup/recoup/services/executor/internal/patch/journal"
	"github.com/recoup/recoup/services/executor/internal/patch/scratch"
	"github.com/recoup/recoup/services/executor/internal/patch/snapshot"
	"github.com/recoup/recoup/services/executor/internal/patch/trash"
)

var limits = scratch.Limits{IgnoredBytes: 2 << 30, ChangedBytes: 64 << 20, ChangedFiles: 10_000}

// Server implements PatchService.
type Server struct {
	executorv1.UnimplementedPatchServiceServer

	host      *host.Host
	leases    *lease.Table
	bin       *trash.Bin
	blobs     *blob.Store
	gitReader *gitstate.Reader
	snapshots *snapshot.Store
	copies    *scratch.Store
	patches   gobstore.Store[stored]
	journal   *journal.Journal

	// inFlight is held for reading by all work, and for writing by the sweep.
	inFlight sync.RWMutex
	byID     keylock.Locks

	stopSweeping context.CancelFunc
	sweeper      sync.WaitGroup
}

// Open returns a server that keeps its state in dir, once it has settled what a
// crash left half done. The directory exclude is left out of any tree that holds it.
func Open(dir string, h *host.Host, leases *lease.Table, exclude string) (*Server, error) {
	s := &Server{host: h, leases: leases}
	if err := s.openStores(dir, exclude); err != nil {
		return nil, err
	}
	// One tree that cannot be written to must not keep the host from serving the rest.
	if err := s.journal.Recover(); err != nil {
		slog.Error("could not settle a patch that was cut short", "error", err)
	}
	if err := s.releaseRestoreLeases(); err != nil {
		s.bin.Close()
		return nil, err
	}
	s.startSweeping()
	return s, nil
}

func (s *Server) openStores(dir, exclude string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if dir, err = paths.Canonical(dir); err != nil {
		return err
	}
	if exclude, err = paths.Canonical(cmp.Or(exclude, dir)); err != nil {
		return err
	}
	if s.gitReader, err = gitstate.New(filepath.Join(dir, "plain.git"), exclude, dir); err != nil {
		return err
	}
	if s.blobs, err = blob.Open(filepath.Join(dir, "blobs")); err != nil {
		return err
	}
	if s.snapshots, err = snapshot.Open(dir, s.blobs, s.gitReader); err != nil {
		return err
	}
	if s.patches, err = gobstore.Open[stored](filepath.Join(dir, "patches"), formatVersion); err != nil {
		return err
	}
	if s.journal, err = journal.Open(dir, s.blobs); err != nil {
		return err
	}
	if s.bin, err = trash.Open(filepath.Join(dir, "trash")); err != nil {
		return err
	}
	if s.copies, err = scratch.Open(dir, s.blobs, s.gitReader, s.bin, limits); err != nil {
		s.bin.Close()
	}
	return err
}

// Close stops the work in the background. The next Open takes it up again.
func (s *Server) Close() error {
	s.stopSweeping()
	s.sweeper.Wait()
	s.bin.Close()
	return nil
}

func (s *Server) git(op *operation.Op) git.Git { return git.New(s.host.Processes, op.Env, "") }

// begin checks the id in a request's field, waits until nothing else works on
// it, and keeps the sweep away until end is called.
func (s *Server) begin(ctx context.Context, field, id string) (end func(), err error) {
	if err := ids.Check(field, id); err != nil {
		return nil, err
	}
	unlock, err := s.byID.Lock(ctx, field+"="+id)
	if err != nil {
		return nil, err
	}
	s.inFlight.RLock()
	return func() {
		s.inFlight.RUnlock()
		unlock()
	}, nil
}
