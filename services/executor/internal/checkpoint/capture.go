package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/scan"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

const (
	// Fewer files than this are read before git could say which of them are committed.
	minDeferred = 200
	// Fewer files than this are read again faster than their stamps are saved.
	minStampsSaved = 1000
)

// cache is what one capture of a worktree leaves for the next. It names blobs, and so
// holds only while the source's latest checkpoint is the one that it was made for.
type cache struct {
	of      worktree
	files   scan.Cache
	listing *repo.Listing
}

// capture is the worktrees as they have just been read. Their blobs are stored, but no record names them yet.
type capture struct {
	worktrees []worktree
	caches    map[string]cache
	filesRead int
}

// reading is a worktree that is being captured.
type reading struct {
	worktree
	scan    *scan.Scan
	listing *repo.Listing
}

// capturer has what the steps of one capture share.
type capturer struct {
	settled   func()
	survey    *Survey
	workspace *workspace
	git       git.Git
	blobs     *blob.Store
	batch     *blob.Batch
	work      *workDirs
	result    capture
}

// capture reads the sources' worktrees.
func (s *Server) capture(ctx context.Context, w *workspace, sources []layout.Source, req request) (capture, error) {
	c := &capturer{settled: req.settled, survey: req.survey, workspace: w, git: s.git(req.env), blobs: s.store.Blobs, work: s.workDirs()}
	defer c.work.remove()
	err := s.store.Blobs.AddBatch(func(batch *blob.Batch) error {
		c.batch = batch
		return c.readAll(ctx, sources)
	})
	return c.result, err
}

func (c *capturer) readAll(ctx context.Context, sources []layout.Source) error {
	var readings []*reading
	for _, source := range sources {
		present, err := isPresent(source.Root)
		if err != nil {
			return err
		} else if !present {
			continue
		}
		r, err := c.begin(ctx, source)
		if err != nil {
			return git.Quote(err, apierr.RepositoryUnusable, "git cannot read %s", source.Root)
		}
		readings = append(readings, r)
	}
	if c.settled != nil {
		c.settled()
	}
	c.result.caches = map[string]cache{}
	for _, r := range readings {
		if err := c.finish(ctx, r); err != nil {
			return git.Quote(err, apierr.RepositoryUnusable, "git cannot read the files of %s", r.Name)
		}
	}
	return nil
}

// isPresent reports whether a worktree is there: as a directory that no link leads to, with something in it.
func isPresent(root string) (bool, error) {
	resolved, err := filepath.EvalSymlinks(root)
	if paths.IsMissing(err) || err == nil && resolved != root {
		return false, nil
	} else if err != nil {
		return false, err
	}
	dir, err := os.OpenFile(root, tree.ReadFlags, 0)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	if _, err = dir.Readdirnames(1); errors.Is(err, io.EOF) || paths.IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}

// locate finds a source's repository, which the workspace remembers even if the worktree does not.
func (w *workspace) locate(source layout.Source) (gitstate.Repository, error) {
	var known gitstate.Repository
	if last := w.latestWith(source.ID).find(source.ID); last != nil {
		known = last.Repository
	}
	at := repo.Locate(source.Root, known)
	if at.CommonDir == "" {
		return at, apierr.Fault(apierr.RepositoryUnusable, nil, "%s is not a worktree of any repository; put its repository back", source.Root)
	}
	return at, nil
}

// begin reads all of a worktree that git could not supply afterwards.
func (c *capturer) begin(ctx context.Context, source layout.Source) (_ *reading, err error) {
	r := &reading{worktree: worktree{SourceID: source.ID, Name: filepath.Base(cmp.Or(source.Entry, source.Root))}}
	if r.Repository, err = c.workspace.locate(source); err != nil {
		return nil, err
	}
	rp, err := c.openRepo(source, r.Repository)
	if err != nil {
		return nil, err
	}
	var last worktree
	if found := c.workspace.latestWith(source.ID).find(source.ID); found != nil {
		last = *found
	}
	r.FirstTree = last.FirstTree
	in := repo.Reading{Blobs: c.blobs, Batch: c.batch, Branch: source.Branch, Base: source.BaseCommit, Last: last.Git}
	if resumed, err := c.resume(ctx, r, rp, in); resumed || err != nil {
		return r, err
	}
	known := c.cacheFor(last)
	if r.listing, err = rp.List(ctx, known.listing); err != nil {
		return nil, err
	}

	var committed func(string, tree.Stamp) bool
	var both errgroup.Group
	both.Go(func() (err error) {
		in.Listing, in.SameIndex = r.listing, r.listing == known.listing
		r.Git, err = rp.Read(ctx, in)
		if err != nil || c.settled == nil || !isWorthDeferring(r.listing, r.Git.Head) {
			return err
		}
		dir, err := c.work.next()
		if err == nil {
			committed, err = rp.Committed(ctx, r.listing, r.Git.Head, dir)
		}
		return err
	})
	both.Go(func() (err error) {
		r.scan, err = scan.Walk(ctx, rp, r.listing, known.files)
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}

	c.result.filesRead += r.scan.Unread()
	return r, r.scan.Read(ctx, c.batch, committed)
}

// isWorthDeferring reports whether the committed files should be read only after the prompt has been sent.
func isWorthDeferring(listing *repo.Listing, head string) bool {
	return listing.Len() >= minDeferred && head != ""
}

// openRepo reads a worktree that has lost its registration through a stand-in.
func (c *capturer) openRepo(source layout.Source, at gitstate.Repository) (repo.Repo, error) {
	if at.Exists() {
		return repo.New(c.git, source.Root, at), nil
	}
	dir, err := c.work.next()
	if err != nil {
		return repo.Repo{}, err
	}
	standIn, err := repo.Register(dir, at.CommonDir, source.Root, source.Branch)
	return repo.New(c.git, source.Root, standIn), err
}

// cacheFor returns what is known of the files of a source's latest worktree. That may be nothing.
func (c *capturer) cacheFor(last worktree) cache {
	if last.SourceID == "" {
		return cache{}
	}
	if known := c.workspace.caches[last.SourceID]; known.of.same(last) {
		return known
	}
	saved, err := c.workspace.stamps.Load(stampsName)
	if err != nil {
		return cache{} // Without stamps, every file is read.
	}
	files := (*saved)[last.SourceID]
	files.DropLost(c.batch)
	return cache{files: files}
}

func (c *capturer) finish(ctx context.Context, r *reading) (err error) {
	if r.scan.Unread() > 0 {
		dir, err := c.work.next()
		if err != nil {
			return err
		}
		if err := r.scan.ReadCommitted(ctx, c.batch, r.Git.Head, dir); err != nil {
			return err
		}
	}
	var files scan.Cache
	if r.Files, files, err = r.scan.Finish(c.batch); err != nil {
		return err
	}
	r.FirstTree = cmp.Or(r.FirstTree, r.Files.Tree)
	c.result.worktrees = append(c.result.worktrees, r.worktree)
	c.result.caches[r.SourceID] = cache{of: r.worktree, files: files, listing: r.listing}
	return nil
}

// adoptCaches is for a capture that the latest checkpoint has.
func (w *workspace) adoptCaches(ctx context.Context, c capture) {
	w.caches = c.caches
	w.readSinceSave += c.filesRead
	if w.readSinceSave < minStampsSaved {
		return
	}
	w.readSinceSave = 0
	all := map[string]scan.Cache{}
	for sourceID, known := range c.caches {
		all[sourceID] = known.files
	}
	if err := w.stamps.Save(stampsName, &all); err != nil {
		slog.WarnContext(ctx, "could not save the stamps that speed up a checkpoint", "error", err)
	}
}
