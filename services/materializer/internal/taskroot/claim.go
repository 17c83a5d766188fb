package taskroot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// damagedRootError is a root that has the task's name, and no sound record that it is the task's.
type damagedRootError struct {
	error
	// isDirectory is false for a link or a file in the root's place.
	isDirectory bool
}

func (e *damagedRootError) Unwrap() error { return e.error }

// claim makes the root, or makes sure that the one which is there is the task's, and reads its manifest.
func (rt *root) claim() error {
	defer failpoint.Around("claim root")()
	for _, dir := range []string{filepath.Dir(rt.dir), rt.dir} {
		// Each parent is checked before anything is made in it.
		if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err != nil {
			return err
		} else if parent != filepath.Dir(dir) {
			return conflict(filepath.Dir(dir), "is a link, or lies behind one")
		}
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if info, err := os.Lstat(rt.dir); err != nil {
		return err
	} else if !info.IsDir() {
		return &damagedRootError{error: conflict(rt.dir, "is a link or a file")}
	}
	if err := errors.Join(atomicfile.Sweep(rt.marker()), atomicfile.Sweep(rt.gitConfig())); err != nil {
		return err
	}
	return rt.readManifest()
}

func (rt *root) readManifest() error {
	damaged := func(what string) error { return &damagedRootError{error: conflict(rt.dir, what), isDirectory: true} }
	info, err := os.Lstat(rt.marker())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// A crash can leave the root without its marker, but then also empty.
		unknown, err := rt.unknown()
		if len(unknown) > 0 {
			return damaged("holds files but no sign that Recoup made it")
		}
		return err
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return damaged("has a marker that is not a plain file")
	}
	m, err := atomicfile.Load[manifest](rt.marker(), formatVersion)
	if err != nil {
		return damaged(fmt.Sprintf("has a marker that cannot be read (%v)", err))
	}
	if m.TaskID != rt.TaskID {
		return conflict(rt.dir, "belongs to task "+m.TaskID)
	}
	// The marker is within an agent's reach, and says what may be removed.
	if slices.ContainsFunc(m.Entries, func(e *entry) bool {
		return filepath.Dir(e.Checkout.GetPath()) != rt.dir || e.Worktree != nil && e.Worktree.Path != e.Checkout.GetPath()
	}) {
		return damaged("has a marker that names another place")
	}
	rt.manifest = m
	return nil
}

// recoverEntries lets a forced removal go on in a damaged root, with launch's record of the
// sources in place of the marker. It reports false if nothing there is Recoup's to remove.
func (rt *root) recoverEntries(ctx context.Context, damage *damagedRootError, req *pb.RemoveSourcesRequest) (bool, error) {
	for _, source := range req.GetSources() {
		k := source.GetCheckout()
		if filepath.Dir(k.GetPath()) != rt.dir {
			continue
		}
		e := &entry{SourceID: source.GetId(), Origin: sources.Place(source), Checkout: k}
		// Of a repository that is gone, there is no registration to remove.
		if o, err := (&stage{root: rt}).locate(ctx, source); err == nil && !sources.IsLink(source) {
			e.Worktree = &worktree.Worktree{CommonDir: o.repo.CommonDir, Path: k.GetPath(), Branch: k.GetBranch(), BaseCommit: k.GetBaseCommit()}
		}
		rt.Entries = append(rt.Entries, e)
	}
	if len(rt.Entries) == 0 || !damage.isDirectory {
		if !req.GetValidateOnly() {
			rt.op.Notef("%s is not what Recoup made, and was left as it is.", rt.dir)
		}
		return false, nil
	}
	if req.GetValidateOnly() {
		return false, checkMounts([]string{rt.dir})
	}
	return true, os.RemoveAll(rt.marker())
}
