// Package patch serves PatchService: snapshots, scratch copies, and the only
// way by which a fix reaches a live tree.
package patch

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/keylock"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/patch/scratch"
	"github.com/recoup/recoup/services/executor/internal/store"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
	"github.com/recoup/recoup/services/executor/internal/store/journal"
	"github.com/recoup/recoup/services/executor/internal/store/snapshot"
	"github.com/recoup/recoup/services/executor/internal/store/trash"
)

var limits = scratch.Limits{
	IgnoredBytes: 2 << 30,
	ChangedBytes: 64 << 20,
	ChangedFiles: 10_000,
	// A used copy goes before an idle daemon does. Each file that is remembered takes about 100 bytes of memory.
	Keep: scratch.KeepLimits{Copies: 4, Age: 10 * time.Minute, Files: 200_000, FreeBytes: 1 << 30},
}

// Checkpoints keep what a task's worktrees hold, before a fix changes them.
type Checkpoints interface {
	// BeforeFix takes a checkpoint of each workspace that has a worktree in or around dir.
	BeforeFix(ctx context.Context, env environ.Env, dir string) error
}

// Server implements PatchService.
type Server struct {
	executorv1.UnimplementedPatchServiceServer

	host        *host.Host
	leases      *lease.Table
	store       *store.Store
	checkpoints Checkpoints
	bin         *trash.Bin
	blobs       *blob.Store
	gitReader   *gitstate.Reader
	snapshots   *snapshot.Store
	copies      *scratch.Store
	patches     gobstore.Store[stored]
	journal     *journal.Journal

	// inFlight is held for reading by all work, and for writing by the sweep.
	inFlight sync.RWMutex
	byID     keylock.Locks
}

// Open returns a server that keeps its state in a store. The directory exclude is left
// out of any tree that holds it.
func Open(st *store.Store, h *host.Host, leases *lease.Table, checkpoints Checkpoints, exclude string) (_ *Server, err error) {
	s := &Server{host: h, leases: leases, store: st, checkpoints: checkpoints, bin: st.Bin, blobs: st.Blobs, journal: st.Journal}
	if exclude, err = paths.Canonical(cmp.Or(exclude, st.Dir)); err != nil {
		return nil, err
	}
	if s.gitReader, err = gitstate.New(filepath.Join(st.Dir, "plain.git"), exclude, st.Dir); err != nil {
		return nil, err
	}
	if s.snapshots, err = snapshot.Open(st.Dir, s.blobs, s.gitReader); err != nil {
		return nil, err
	}
	if s.patches, err = gobstore.Open[stored](filepath.Join(st.Dir, "patches"), formatVersion); err != nil {
		return nil, err
	}
	if s.copies, err = scratch.Open(st.Dir, s.blobs, s.gitReader, s.bin, limits); err != nil {
		return nil, err
	}
	return s, s.releaseRestoreLeases()
}

// Close removes what only this process could use.
func (s *Server) Close() { s.copies.Close() }

// checkpoint comes before a change to the tree at dir. The change goes ahead without
// one, since its journal can take it back.
func (s *Server) checkpoint(ctx context.Context, env environ.Env, dir string) {
	if err := s.checkpoints.BeforeFix(ctx, env, dir); err != nil {
		slog.WarnContext(ctx, "no checkpoint was taken before a fix", "error", apierr.Safe(err, redact.New(env)))
	}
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
	release := s.blobs.Hold()
	return func() {
		release()
		s.inFlight.RUnlock()
		unlock()
	}, nil
}
