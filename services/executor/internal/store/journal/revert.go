package journal

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Skipped is what a revert left as it found it.
type Skipped struct {
	Paths []string
	// Originals is a directory that holds what those paths were before the patch.
	Originals string
}

// Revert takes back the changes under id, if they are in force. A path that has
// changed since is left alone under skipConflicts, and else stops the whole.
func (j *Journal) Revert(id string, skipConflicts bool) (Skipped, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, err := j.load(id)
	switch {
	case err != nil || r.State != applied:
	case skipConflicts:
		if err = j.save(id, r, reverting); err == nil {
			err = j.settle(id, r)
		}
	default:
		err = j.revertAll(id, r)
	}
	if err != nil || len(r.Skipped) == 0 {
		return Skipped{}, err
	}
	return Skipped{Paths: r.Skipped, Originals: j.originalsOf(id, r)}, nil
}

// Unpatched returns the files and links of applied changes that are as they were before them.
func (j *Journal) Unpatched(id string) ([]string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r, err := j.load(id)
	if err != nil {
		return nil, err
	}
	root, err := openRoot(r.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	p, err := newPlan(root, reverse(r.Changes), false)
	if err != nil {
		return nil, err
	}
	return p.done, nil
}

func (j *Journal) revertAll(id string, r *record) error {
	root, err := openRoot(r.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	p, err := newPlan(root, reverse(r.Changes), false)
	if err != nil {
		return err
	}
	if len(p.conflicts) > 0 {
		return conflict(r.Root, p.conflicts...)
	}
	if err := j.save(id, r, reverting); err != nil {
		return err
	}
	w := j.newWriter(root, r)
	if err = w.write(p.todo); err == nil {
		err = j.save(id, r, reverted)
	}
	if err == nil {
		return nil
	}
	// All or nothing holds here too, so the patch goes back in.
	if _, redoErr := w.converge(reverse(w.begun(p.todo))); redoErr != nil {
		return leftUnfinished(err, redoErr)
	}
	return errors.Join(err, j.save(id, r, applied))
}

// settle takes an unfinished record's paths back to what they were before it.
func (j *Journal) settle(id string, r *record) error {
	if !r.unfinished() {
		return nil
	}
	skipped, err := j.putBack(r)
	if err != nil {
		return err
	}
	r.Skipped = skipped
	if err := j.do("keep the originals", func() error { return j.keepOriginals(id, r) }); err != nil {
		return err
	}
	if r.State == applying {
		return j.save(id, r, unapplied)
	}
	return j.save(id, r, reverted)
}

func (j *Journal) putBack(r *record) (skipped []string, err error) {
	root, err := tree.Open(r.Root)
	if errors.Is(err, fs.ErrNotExist) {
		for _, c := range r.Changes {
			if c.Before.IsLeaf() {
				skipped = append(skipped, c.Path)
			}
		}
		return skipped, nil
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	return j.newWriter(root, r).converge(reverse(r.Changes))
}

func reverse(changes []tree.Change) []tree.Change {
	changes = slices.Clone(changes)
	for i, c := range changes {
		changes[i] = c.Reverse()
	}
	return changes
}
