// Package porttable gives each task, and each scratch copy, ports that nothing else on the host has.
package porttable

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/model/ports"
)

const formatVersion = 1

// span is some blocks of ports in a row.
type span struct{ first, blocks int32 }

// Both lie below the ports that systems hand out to outgoing connections.
var (
	forTasks  = span{first: 20000, blocks: 1000}
	forCopies = span{first: 30000, blocks: 200}
)

// Table is one host's.
type Table struct {
	path string

	mu     sync.Mutex
	byTask map[string]int32
	// lastLent is the block that a copy got last.
	lastLent int32
}

// Open reads the table at path.
func Open(path string) (*Table, error) {
	byTask, err := atomicfile.Load[map[string]int32](path, formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		byTask, err = map[string]int32{}, nil
	}
	// Other users' daemons draw from the same ports, so none begins where another would.
	return &Table{path: path, byTask: byTask, lastLent: rand.N(forCopies.blocks)}, err
}

// Reserve returns the first of a task's ports, or 0 if no block is left.
func (t *Table) Reserve(taskID string) (int32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if first, ok := t.byTask[taskID]; ok {
		return first, nil
	}
	taken := map[int32]bool{}
	for _, first := range t.byTask {
		taken[first] = true
	}
	first := forTasks.findFree(rand.N(forTasks.blocks), taken)
	if first == 0 {
		return 0, nil
	}
	next := maps.Clone(t.byTask)
	next[taskID] = first
	return first, t.save(next)
}

// Release gives up a task's ports, if it has any.
func (t *Table) Release(taskID string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.byTask[taskID]; !ok {
		return nil
	}
	next := maps.Clone(t.byTask)
	delete(next, taskID)
	return t.save(next)
}

func (t *Table) save(byTask map[string]int32) error {
	err := atomicfile.Save(t.path, formatVersion, byTask)
	if err == nil {
		t.byTask = byTask
	}
	return err
}

// Lend returns the first of some ports for work in a scratch copy, or 0 if none are free.
// Copies take the blocks in turn, so a block comes round again only long after its work has ended.
func (t *Table) Lend() int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := forCopies.findFree(t.lastLent+1, nil)
	if first != 0 {
		t.lastLent = (first - forCopies.first) / ports.Count
	}
	return first
}

// findFree looks at each block once, beginning with the one that has the number start.
func (s span) findFree(start int32, taken map[int32]bool) int32 {
	for i := range s.blocks {
		first := s.first + (start+i)%s.blocks*ports.Count
		if !taken[first] && isFree(first) {
			return first
		}
	}
	return 0
}

// isFree listens on every address, which fails if a server has the port on any one of them.
func isFree(first int32) bool {
	for port := first; port < first+ports.Count; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint(":", port))
		if err != nil {
			return false
		}
		listener.Close()
	}
	return true
}
