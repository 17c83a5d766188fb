// Package snapshot records a tree as its commits, plus the bytes of whatever
// git does not have, and works out the changes that lead back to one.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

const formatVersion = 1

// Snapshot is a tree as it was at one moment.
type Snapshot struct {
	Root  string
	Parts []gitstate.Part
	// Saved overrides the parts' commits. It also has the directories above its files.
	Saved map[string]tree.Entry
	// Ignored are the paths that the snapshot says nothing about.
	Ignored tree.Set
	// Unreadable are the paths that may not be read, in order. They are among the ignored.
	Unreadable []string
}

// SavedFiles counts the files and links that the snapshot itself holds.
func (s *Snapshot) SavedFiles() (n int) {
	for _, e := range s.Saved {
		if e.IsLeaf() {
			n++
		}
	}
	return n
}

// Store keeps snapshots.
type Store struct {
	records   gobstore.Store[Snapshot]
	blobs     *blob.Store
	gitReader *gitstate.Reader
}

// Open returns the store in dir.
func Open(dir string, blobs *blob.Store, gitReader *gitstate.Reader) (*Store, error) {
	records, err := gobstore.Open[Snapshot](filepath.Join(dir, "snapshots"), formatVersion)
	return &Store{records: records, blobs: blobs, gitReader: gitReader}, err
}

// Take reads the tree at dir. The snapshot lasts only once it is saved.
func (s *Store) Take(ctx context.Context, g git.Git, dir string) (*Snapshot, error) {
	state, err := s.gitReader.Tree(ctx, g, dir)
	if err != nil {
		return nil, err
	}
	root, err := tree.Open(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	wanted := tree.Set{}
	for p := range state.Loose {
		wanted[p] = true
		wanted.AddParents(p)
	}
	paths := slices.Sorted(maps.Keys(wanted))
	entries, unreadable, err := s.read(ctx, root, paths)
	if err != nil {
		return nil, err
	}
	snap := &Snapshot{Root: dir, Parts: state.Parts, Saved: map[string]tree.Entry{}, Ignored: state.Ignored, Unreadable: unreadable}
	maps.Copy(snap.Ignored, state.Excluded)
	for i, p := range paths {
		if entries[i].Kind == tree.Special {
			snap.Ignored[p], entries[i] = true, tree.Entry{}
		}
		snap.Saved[p] = entries[i]
	}
	return snap, nil
}

// read returns what is at the paths, and stores the bytes of the files. A path that may
// not be read, such as a log that a container wrote, is listed and counts as Special:
// a snapshot neither keeps that kind nor replaces it.
func (s *Store) read(ctx context.Context, root tree.Root, paths []string) (entries []tree.Entry, unreadable []string, err error) {
	entries = make([]tree.Entry, len(paths))
	refused := make([]bool, len(paths))
	err = s.blobs.Add(func(put blob.Consumer) error {
		return tree.Parallel(ctx, len(paths), func(i int) error {
			// Once the file is open, a refusal is the store's, and must not be passed over.
			opened := false
			entry, err := root.Read(paths[i], func(r io.ReadSeeker) (blob.Sum, int64, error) {
				opened = true
				return put(r)
			})
			if !opened && errors.Is(err, fs.ErrPermission) {
				entry = tree.Entry{Kind: tree.Special}
				refused[i] = true
			} else if err != nil {
				return fmt.Errorf("saving %q: %w", paths[i], err)
			}
			entries[i] = entry
			return nil
		})
	})
	for i, p := range paths {
		if refused[i] {
			unreadable = append(unreadable, p)
		}
	}
	return entries, unreadable, err
}

// Save keeps a snapshot durably.
func (s *Store) Save(id string, snap *Snapshot) error { return s.records.Save(id, snap) }

// Load returns a snapshot, or fs.ErrNotExist.
func (s *Store) Load(id string) (*Snapshot, error) { return s.records.Load(id) }

// Sweep drops what was saved before cutoff, and returns the blobs that the rest needs.
func (s *Store) Sweep(cutoff time.Time) (inUse []blob.Sum, err error) {
	err = s.records.Each(func(id string, snap *Snapshot, saved time.Time) error {
		if saved.Before(cutoff) {
			return s.records.Remove(id)
		}
		for _, e := range snap.Saved {
			inUse = append(inUse, e.Sum)
		}
		return nil
	})
	return inUse, err
}

// DropOf drops the snapshots of the trees in any of the directories, and reports whether there were any.
func (s *Store) DropOf(dirs []string) (dropped bool, err error) {
	err = s.records.Each(func(id string, snap *Snapshot, _ time.Time) error {
		if !slices.ContainsFunc(dirs, func(dir string) bool { return paths.Within(dir, snap.Root) }) {
			return nil
		}
		dropped = true
		return s.records.Remove(id)
	})
	return dropped, err
}
