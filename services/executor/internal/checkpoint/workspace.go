package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/scan"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
)

const formatVersion = 1

// checkpoint is the record of one. All that is large is in blobs.
type checkpoint struct {
	Number int
	// SeenAt is when the worktrees were last found to be like this.
	TakenAt, SeenAt time.Time
	Turn            int32
	Cause           commonv1.CheckpointCause
	Detail          string
	// Worktrees lacks any that had been deleted.
	Worktrees []worktree
	Changes   []summary
	// LeftOut has the first few, from the workspace's directory.
	LeftOut []string
	// UndoneTurns are those that had been rewound.
	UndoneTurns []int32
	// Remade are the sources that had just been checked out again, and so held none of the work.
	Remade []string
}

func (c *checkpoint) id() string { return strconv.Itoa(c.Number) }

// find returns a source's worktree, or nil. c may be nil.
func (c *checkpoint) find(sourceID string) *worktree {
	if c == nil {
		return nil
	}
	for i := range c.Worktrees {
		if c.Worktrees[i].SourceID == sourceID {
			return &c.Worktrees[i]
		}
	}
	return nil
}

// worktree is one source at one moment.
type worktree struct {
	SourceID, Name string
	// Repository has no GitDir if the worktree had lost its registration.
	Repository gitstate.Repository
	Files      scan.Files
	Git        repo.State
	// FirstTree is the manifest at the source's first checkpoint, before any turn had worked on it.
	FirstTree blob.Sum
}

func (w worktree) same(other worktree) bool {
	return w.SourceID == other.SourceID && w.Repository == other.Repository && w.Files.Same(other.Files) && w.Git.Same(other.Git)
}

// history is what a workspace knows besides its checkpoints.
type history struct {
	Turns []turn
	// Rewind is the latest, or zero.
	Rewind rewind
}

// turn has the checkpoints at which a turn began and ended. Each is 0 if there is none.
type turn struct {
	Number       int32
	Began, Ended int
	Undone       bool
}

// The names of a workspace's records. Its checkpoints are in a folder beside them.
const (
	historyName = "history"
	stampsName  = "stamps"
	listFolder  = "list"
)

// workspace is the checkpoints of one task. Its fields follow the disk, never lead it.
type workspace struct {
	id, dir string
	// checkpoints are oldest first.
	checkpoints []*checkpoint
	history     history

	// exists is set once the folders have been made, and the stores below opened.
	exists    bool
	list      gobstore.Store[checkpoint]
	histories gobstore.Store[history]
	stamps    gobstore.Store[map[string]scan.Cache]

	// caches are by source.
	caches map[string]cache
	// readSinceSave counts the files of which the stamps on disk know nothing.
	readSinceSave int
	idle          *time.Timer
}

func loadWorkspace(parent, id string) (*workspace, error) {
	w := &workspace{id: id, dir: filepath.Join(parent, id)}
	if _, err := os.Stat(w.dir); errors.Is(err, fs.ErrNotExist) {
		return w, nil
	}
	if err := w.openStores(); err != nil {
		return nil, err
	}
	if h, err := w.histories.Load(historyName); err == nil {
		w.history = *h
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err := w.list.Each(func(_ string, c *checkpoint, _ time.Time) error {
		w.checkpoints = append(w.checkpoints, c)
		return nil
	})
	slices.SortFunc(w.checkpoints, func(a, b *checkpoint) int { return cmp.Compare(a.Number, b.Number) })
	return w, err
}

func (w *workspace) openStores() (err error) {
	if w.list, err = gobstore.Open[checkpoint](filepath.Join(w.dir, listFolder), formatVersion); err != nil {
		return err
	}
	if w.histories, err = gobstore.Open[history](w.dir, formatVersion); err != nil {
		return err
	}
	w.stamps, err = gobstore.Open[map[string]scan.Cache](w.dir, formatVersion)
	w.exists = err == nil
	return err
}

func (w *workspace) create() error {
	if w.exists {
		return nil
	}
	if err := w.openStores(); err != nil {
		return err
	}
	return errors.Join(atomicfile.SyncDir(w.dir), atomicfile.SyncDir(filepath.Dir(w.dir)))
}

// save adds a checkpoint, or replaces the one that has its number.
func (w *workspace) save(c checkpoint) (*checkpoint, error) {
	if err := w.create(); err != nil {
		return nil, err
	}
	if err := w.list.Save(c.id(), &c); err != nil {
		return nil, err
	}
	if i, found := w.indexOf(c.Number); found {
		w.checkpoints[i] = &c
	} else {
		w.checkpoints = append(w.checkpoints, &c)
	}
	return &c, nil
}

// updateHistory saves what change makes of a copy of the history.
func (w *workspace) updateHistory(change func(*history)) error {
	next := w.history
	next.Turns = slices.Clone(next.Turns)
	change(&next)
	if err := w.create(); err != nil {
		return err
	}
	if err := w.histories.Save(historyName, &next); err != nil {
		return err
	}
	w.history = next
	return nil
}

func (w *workspace) indexOf(number int) (int, bool) {
	return slices.BinarySearchFunc(w.checkpoints, number, func(c *checkpoint, n int) int { return cmp.Compare(c.Number, n) })
}

// find returns a checkpoint, or nil if it is not kept.
func (w *workspace) find(number int) *checkpoint {
	if i, found := w.indexOf(number); found {
		return w.checkpoints[i]
	}
	return nil
}

// latest returns nil if there is no checkpoint.
func (w *workspace) latest() *checkpoint {
	if len(w.checkpoints) == 0 {
		return nil
	}
	return w.checkpoints[len(w.checkpoints)-1]
}

// latestWith returns the latest checkpoint that has a source, or nil.
func (w *workspace) latestWith(sourceID string) *checkpoint {
	for _, c := range slices.Backward(w.checkpoints) {
		if c.find(sourceID) != nil {
			return c
		}
	}
	return nil
}

// latestWork is latestWith, but passes over a fresh checkout that took a deleted worktree's place.
func (w *workspace) latestWork(sourceID string) *checkpoint {
	for _, c := range slices.Backward(w.checkpoints) {
		if c.find(sourceID) != nil && !slices.Contains(c.Remade, sourceID) {
			return c
		}
	}
	return nil
}

// findTurn returns a turn, or nil.
func (h *history) findTurn(number int32) *turn {
	for i := range h.Turns {
		if h.Turns[i].Number == number {
			return &h.Turns[i]
		}
	}
	return nil
}

// lastTurn returns the zero turn if there has been none.
func (h *history) lastTurn() turn {
	if len(h.Turns) == 0 {
		return turn{}
	}
	return h.Turns[len(h.Turns)-1]
}

func (h *history) undoneTurns() (numbers []int32) {
	for _, t := range h.Turns {
		if t.Undone {
			numbers = append(numbers, t.Number)
		}
	}
	return numbers
}
