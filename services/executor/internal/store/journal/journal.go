// Package journal changes a live tree all at once or not at all. What undoes a
// change is on disk before the change is made.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

const formatVersion = 1

type state uint8

// The numbers are stored.
const (
	unapplied state = iota
	applying
	applied
	reverting
	reverted
)

// record is what is on disk for one set of changes.
type record struct {
	State state
	Root  string
	// Changes are sorted by path.
	Changes []tree.Change
	Owners  map[string]owner
	// Nonce is in the names of temporary files, so that only ours are removed.
	Nonce string
	// Skipped are the paths that were not put back, since someone had changed them.
	Skipped []string
}

func (r *record) unfinished() bool { return r.State == applying || r.State == reverting }

// Journal applies and reverts sets of changes, one at a time. Its methods take
// no context, since none of them may stop half-way.
type Journal struct {
	records   gobstore.Store[record]
	blobs     *blob.Store
	originals string
	// fault is called before each write. Tests make it fail, or never return.
	fault func(step string) error

	mu sync.Mutex
}

// Open returns the journal in dir. The bytes that changes name must be in blobs.
func Open(dir string, blobs *blob.Store) (*Journal, error) {
	records, err := gobstore.Open[record](filepath.Join(dir, "journal"), formatVersion)
	return &Journal{
		records:   records,
		blobs:     blobs,
		originals: filepath.Join(dir, "originals"),
		fault:     func(string) error { return nil },
	}, err
}

// Recover rolls back every apply that was cut short, and finishes every revert.
// What it cannot settle is tried again when it is next applied or reverted.
func (j *Journal) Recover() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.records.Each(func(id string, r *record, _ time.Time) error {
		if !r.unfinished() {
			return nil
		}
		// Its disk may not be mounted yet, so a missing tree is not given up on.
		if _, err := os.Stat(r.Root); err != nil {
			return err
		}
		return j.settle(id, r)
	})
}

// Applied reports whether the changes under id are in force.
func (j *Journal) Applied(id string) (bool, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, err := j.load(id)
	return err == nil && r.State == applied, err
}

// RootOf returns the tree to which changes were applied under id, or "" if none are on record.
func (j *Journal) RootOf(id string) (string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, err := j.load(id)
	if err != nil {
		return "", err
	}
	return r.Root, nil
}

// Forget drops the record of changes that will never be reverted, so that it needs no blobs.
func (j *Journal) Forget(id string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, err := j.load(id); err != nil {
		return err
	}
	return j.records.Remove(id)
}

// load returns a record that is not unfinished. An unknown id is unapplied.
func (j *Journal) load(id string) (*record, error) {
	r, err := j.records.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		return &record{}, nil
	} else if err != nil {
		return nil, err
	}
	return r, j.settle(id, r)
}

func (j *Journal) save(id string, r *record, s state) error {
	next := *r
	next.State = s
	if err := j.do("save the journal", func() error { return j.records.Save(id, &next) }); err != nil {
		return err
	}
	r.State = s
	return nil
}

// do takes one step that writes to the disk.
func (j *Journal) do(step string, write func() error) error {
	defer failpoint.Around("patch:", step)()
	err := j.fault(step)
	if err == nil {
		err = write()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}

// Sweep forgets what was finished before cutoff, and returns the blobs that the
// rest needs.
func (j *Journal) Sweep(cutoff time.Time) (inUse []blob.Sum, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err = j.records.Each(func(id string, r *record, saved time.Time) error {
		if saved.Before(cutoff) && !r.unfinished() {
			return j.records.Remove(id)
		}
		for _, c := range r.Changes {
			inUse = append(inUse, c.Before.Sum, c.After.Sum)
		}
		return nil
	})
	return inUse, err
}

func conflict(root string, paths ...string) error {
	return apierr.New(apierr.Conflict, "%s changed in %s meanwhile, so nothing was written; keep those edits, or take them back and try again",
		tree.List(paths), root)
}

// leftUnfinished wraps neither error: a conflict would promise that nothing has changed.
func leftUnfinished(cause, undo error) error {
	return fmt.Errorf("%s; rolling back failed too (%s), so the tree is half changed until the next revert or start", cause.Error(), undo.Error())
}
