package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Read stores the unread files as they are now. If committed is not nil, it leaves those
// that pass it to ReadCommitted, and others may write to the worktree as soon as it returns.
func (s *Scan) Read(ctx context.Context, batch *blob.Batch, committed func(path string, seen tree.Stamp) bool) error {
	var now, later []file
	for _, f := range s.unread {
		// Only a settled stamp can show afterwards whether a file has been written to.
		if committed != nil && f.item.Stamp != (tree.Stamp{}) && committed(f.path, f.seen) {
			later = append(later, f)
		} else {
			now = append(now, f)
		}
	}
	s.unread = later
	changed, err := s.readUnchanged(ctx, batch, now)
	if err != nil {
		return err
	}
	return s.readFrom(ctx, batch, s.repo.Root, changed, func(f file, e tree.Entry) {
		if e.Kind == tree.Special || e.Kind == tree.Dir {
			s.leaveOut(f)
		} else {
			f.item.Entry = e
		}
	})
}

// ReadCommitted stores the rest of the files as they were at the walk. One that has changed
// since is checked out from head again. It needs an empty directory to work in.
func (s *Scan) ReadCommitted(ctx context.Context, batch *blob.Batch, head, work string) error {
	changed, err := s.readUnchanged(ctx, batch, s.unread)
	s.unread = nil
	if err != nil || len(changed) == 0 {
		return err
	}
	paths := make([]string, len(changed))
	for i, f := range changed {
		paths[i] = f.path
	}
	dir := filepath.Join(work, "files")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := s.repo.CheckOutFiles(ctx, head, paths, dir); err != nil {
		return err
	}
	return s.readFrom(ctx, batch, dir, changed, func(f file, e tree.Entry) {
		if e.Kind == tree.File && e.Size == f.item.Size {
			f.item.Sum, f.item.Stamp = e.Sum, tree.Stamp{}
		} else {
			s.leaveOut(f) // A filter has given other bytes than were there.
		}
	})
}

func (s *Scan) leaveOut(f file) {
	f.item.Kind = tree.Absent
	s.note(&s.leftOut, f.path)
}

// readUnchanged stores the files that are still as the walk saw them, and returns the others.
func (s *Scan) readUnchanged(ctx context.Context, batch *blob.Batch, files []file) (changed []file, err error) {
	err = tree.Parallel(ctx, len(files), func(i int) error {
		stored, err := s.putUnchanged(batch, files[i])
		if stored {
			files[i].item = nil
		}
		return err
	})
	return slices.DeleteFunc(files, func(f file) bool { return f.item == nil }), err
}

// putUnchanged may open a file by its whole path, since the stamp shows that no link led elsewhere.
func (s *Scan) putUnchanged(batch *blob.Batch, f file) (stored bool, _ error) {
	opened, err := os.OpenFile(filepath.Join(s.repo.Root, f.path), tree.ReadFlags, 0)
	if err != nil {
		return false, nil // The careful way finds out why.
	}
	defer opened.Close()
	unchanged := func() bool {
		info, err := opened.Stat()
		return err == nil && f.seen.ProvesUnchanged(tree.StampOf(info))
	}
	if !unchanged() {
		return false, nil
	}
	sum, size, err := batch.Put(io.NewSectionReader(opened, 0, f.item.Size))
	if err != nil {
		return false, fmt.Errorf("saving %q: %w", f.path, err)
	}
	if size != f.item.Size || !unchanged() {
		return false, nil
	}
	f.item.Sum = sum
	return true, nil
}

// readFrom stores whatever dir has at each file's path, and passes that to found. What is
// too large or may not be read counts as special.
func (s *Scan) readFrom(ctx context.Context, batch *blob.Batch, dir string, files []file, found func(file, tree.Entry)) error {
	if len(files) == 0 {
		return nil
	}
	root, err := tree.Open(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return tree.Parallel(ctx, len(files), func(i int) error {
		// Once the file is open, a refusal is the store's, and must not be passed over.
		opened := false
		entry, err := root.Read(files[i].path, func(r io.ReadSeeker) (blob.Sum, int64, error) {
			opened = true
			return batch.PutStream(io.LimitReader(r, MaxFileSize+1))
		})
		if !opened && errors.Is(err, fs.ErrPermission) || entry.Size > MaxFileSize {
			entry = tree.Entry{Kind: tree.Special}
		} else if err != nil {
			return fmt.Errorf("saving %q: %w", files[i].path, err)
		}
		found(files[i], entry)
		return nil
	})
}
