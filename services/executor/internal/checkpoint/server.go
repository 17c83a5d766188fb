// Package checkpoint serves CheckpointService: it keeps what a task's worktrees have
// held, and puts it back. Package scan reads the files, and package repo what git knows.
package checkpoint

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/keylock"
	"github.com/recoup/recoup/internal/host"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/lease"
	"github.com/recoup/recoup/services/executor/internal/store"
	"github.com/recoup/recoup/services/executor/internal/store/trash"
)

// An open workspace has the stamps of all its files, which is too much to keep for an idle task.
const openLife = 10 * time.Minute

// Limits bound the store.
type Limits struct {
	// Age is how long a checkpoint is kept after the worktrees were last seen to match it.
	Age time.Duration
	// Size is in bytes of the disk.
	Size int64
}

// Server implements CheckpointService.
type Server struct {
	executorv1.UnimplementedCheckpointServiceServer

	dir     string
	store   *store.Store
	host    *host.Host
	leases  *lease.Table
	layouts *layout.Table
	limits  Limits

	byWorkspace keylock.Locks
	// closing ends the checkpoints that are taken in the background.
	closing    context.Context
	abandon    context.CancelFunc
	background sync.WaitGroup

	// The maps are by workspace.
	mu           sync.Mutex
	open         map[string]*workspace
	prepared     map[string]*pending
	runningTurns map[string]int32
}

// Open returns a server that keeps its state in a store, once it has rolled back the
// rewinds that a crash left half done.
func Open(ctx context.Context, st *store.Store, h *host.Host, leases *lease.Table, layouts *layout.Table, limits Limits) (*Server, error) {
	s := &Server{
		dir:          filepath.Join(st.Dir, "checkpoints"),
		store:        st,
		host:         h,
		leases:       leases,
		layouts:      layouts,
		limits:       limits,
		open:         map[string]*workspace{},
		prepared:     map[string]*pending{},
		runningTurns: map[string]int32{},
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	// One worktree that cannot be written to must not keep the host from serving the rest.
	if err := s.settleRewinds(ctx); err != nil {
		slog.ErrorContext(ctx, "could not roll back a rewind that was cut short", "error", err)
	}
	s.closing, s.abandon = context.WithCancel(context.Background())
	return s, nil
}

// Close abandons the checkpoints that are being taken in the background.
func (s *Server) Close() {
	s.abandon()
	s.background.Wait()
}

// with gives work the sole use of a workspace's checkpoints, and shields the blobs that it puts.
func (s *Server) with(ctx context.Context, id string, work func(*workspace) error) error {
	return s.peek(ctx, id, func(w *workspace) error {
		defer s.store.Blobs.Hold()()
		defer s.keepOpen(w)
		return work(w)
	})
}

// peek is with for work that puts no blobs, and is no sign that more will follow.
func (s *Server) peek(ctx context.Context, id string, work func(*workspace) error) error {
	if err := ids.Check("workspace_id", id); err != nil {
		return err
	}
	unlock, err := s.byWorkspace.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	s.mu.Lock()
	w := s.open[id]
	s.mu.Unlock()
	if w == nil {
		if w, err = loadWorkspace(s.dir, id); err != nil {
			return err
		}
	}
	return work(w)
}

func (s *Server) keepOpen(w *workspace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[w.id] = w
	if w.idle != nil {
		w.idle.Stop()
	}
	w.idle = time.AfterFunc(openLife, func() { s.shut(w.id) })
}

// shut forgets what is in memory of a workspace. Its next use reads it from the disk.
func (s *Server) shut(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, id)
}

// workspaceIDs lists the workspaces that have checkpoints.
func (s *Server) workspaceIDs() (workspaceIDs []string, err error) {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if entry.IsDir() {
			workspaceIDs = append(workspaceIDs, entry.Name())
		}
	}
	return workspaceIDs, err
}

// worktreesOf returns a workspace's worktrees. A workspace is live as long as it has a layout.
func (s *Server) worktreesOf(id string) (worktrees []layout.Source, live bool, err error) {
	l, err := s.layouts.Find(id)
	if apierr.Is(err, apierr.NotFound) {
		return nil, false, nil
	}
	return l.Worktrees(), err == nil, err
}

func (s *Server) git(env environ.Env) git.Git { return git.New(s.host.Processes, env, "") }

// workDirs hands out empty directories, which go together.
type workDirs struct {
	bin     *trash.Bin
	removes []func()
}

func (s *Server) workDirs() *workDirs { return &workDirs{bin: s.store.Bin} }

func (d *workDirs) next() (string, error) {
	dir, remove, err := d.bin.TempDir()
	d.removes = append(d.removes, remove)
	return dir, err
}

func (d *workDirs) remove() {
	for _, remove := range d.removes {
		remove()
	}
}
