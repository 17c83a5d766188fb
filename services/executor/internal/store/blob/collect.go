package blob

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/recoup/recoup/internal/server/diskspace"
)

// holds shields the blobs of work that has not yet saved the record that names them.
type holds struct {
	mu sync.Mutex
	// clock counts the holds that were ever taken, and open has the numbers of those in force.
	clock int
	open  []int
	// used has the time at which each blob was last put.
	used       map[Sum]int
	collecting bool
}

// Hold keeps whatever is put from now on from being collected, until release is called.
func (s *Store) Hold() (release func()) {
	h := &s.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	mine := h.clock
	h.open = append(h.open, mine)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.open = slices.DeleteFunc(h.open, func(n int) bool { return n == mine })
		h.forgetReleased()
	}
}

func (h *holds) use(sum Sum) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.used == nil {
		h.used = map[Sum]int{}
	}
	h.used[sum] = h.clock
}

// forgetReleased needs h.mu.
func (h *holds) forgetReleased() {
	switch {
	case h.collecting:
		// The collection may have read the records before the work that has ended saved its own.
	case len(h.open) == 0:
		h.used = nil
	default:
		maps.DeleteFunc(h.used, func(_ Sum, at int) bool { return at < h.open[0] })
	}
}

func (h *holds) setCollecting(collecting bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forgetReleased()
	h.collecting = collecting
	h.forgetReleased()
}

// removeUnused removes a blob's file, unless a hold shields the blob.
func (h *holds) removeUnused(sum Sum, file string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, used := h.used[sum]; used {
		return nil
	}
	return os.RemoveAll(file)
}

// Marks are the blobs that a collection keeps.
type Marks struct {
	// sizes has every blob that was there when the collection began.
	sizes map[Sum]int64
	set   map[mark]bool
	// order lets the latest marks be taken back.
	order []mark
	size  int64
}

type mark struct {
	sum Sum
	// entered is apart from kept, since some file may have the very bytes of a list of blobs.
	entered bool
}

func (m *Marks) add(k mark) bool {
	if k.sum == (Sum{}) || m.set[k] {
		return false
	}
	m.set[k] = true
	m.order = append(m.order, k)
	return true
}

// Keep marks a blob.
func (m *Marks) Keep(sum Sum) {
	if m.add(mark{sum: sum}) {
		m.size += m.sizes[sum]
	}
}

// Enter is Keep for a blob that names others. It reports whether those are still to be marked.
func (m *Marks) Enter(sum Sum) bool {
	m.Keep(sum)
	return m.add(mark{sum: sum, entered: true})
}

// KeepWithin calls keep, and takes back its marks if they bring the marked blobs to more
// than limit bytes of the disk. It reports whether they stay.
func (m *Marks) KeepWithin(limit int64, keep func() error) (bool, error) {
	count, size := len(m.order), m.size
	if err := keep(); err != nil || m.size <= limit || m.size == size {
		return true, err
	}
	for _, k := range m.order[count:] {
		delete(m.set, k)
	}
	m.order, m.size = m.order[:count], size
	return false, nil
}

// Collect removes the blobs that keep does not mark and no hold shields. If keep fails,
// it removes none. Blobs may be put meanwhile, but only one collection may run at a time.
func (s *Store) Collect(ctx context.Context, keep func(*Marks) error) error {
	s.holds.setCollecting(true)
	defer s.holds.setCollecting(false)
	added := s.added.Load()
	m := &Marks{sizes: map[Sum]int64{}, set: map[mark]bool{}}
	if err := errors.Join(addSizes(m.sizes, s.dir), addSizes(m.sizes, s.plainDir)); err != nil {
		return err
	}
	if err := keep(m); err != nil {
		return err
	}
	for sum := range m.sizes {
		if m.set[mark{sum: sum}] {
			continue
		}
		if err := errors.Join(ctx.Err(), s.holds.removeUnused(sum, s.path(sum)), s.holds.removeUnused(sum, s.plainPath(sum))); err != nil {
			return err
		}
	}
	s.kept.Store(m.size)
	s.added.Add(-added)
	return nil
}

// Usage returns how much of the disk the last collection kept, and how much has been put since.
func (s *Store) Usage() (kept, added int64) { return s.kept.Load(), s.added.Load() }

func addSizes(sizes map[Sum]int64, dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		sum, parseErr := Parse(entry.Name())
		info, statErr := os.Lstat(filepath.Join(dir, entry.Name()))
		if parseErr == nil && statErr == nil {
			sizes[sum] += diskspace.OnDisk(info.Size())
		}
	}
	return err
}
