// Package scan stores a worktree's files byte for byte. It looks at every file each time,
// but reads only those whose stamps have changed. Git says only what is ignored.
package scan

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/recoup/recoup/services/executor/internal/checkpoint/manifest"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// MaxFileSize is the size of the largest file that is stored.
const MaxFileSize = 100 << 20

// Files are a worktree's files as the store has them.
type Files struct {
	// Tree is a manifest.
	Tree blob.Sum
	// LeftOut lists what is too large, may not be read, or is a mount.
	LeftOut blob.Sum
	// GitFiles has the path and content of each submodule's .git file.
	GitFiles blob.Sum
	// Ignored lists what else was there. A directory stands for all that it holds.
	Ignored blob.Sum
}

// Same reports whether two scans have stored the same.
func (f Files) Same(other Files) bool {
	return f.Tree == other.Tree && f.LeftOut == other.LeftOut && f.GitFiles == other.GitFiles
}

// Mark keeps all the blobs of the files.
func (f Files) Mark(blobs *blob.Store, marks *blob.Marks) error {
	marks.Keep(f.LeftOut)
	marks.Keep(f.GitFiles)
	marks.Keep(f.Ignored)
	return manifest.Mark(blobs, f.Tree, marks)
}

// Cache is what a scan leaves for the next. Its blobs must be in the store.
type Cache struct {
	// Folders are by path. The root is "".
	Folders map[string]*Folder

	// nested has the indexes of nested repositories, by path.
	nested map[string]*repo.Listing
}

// Folder is a directory that was scanned.
type Folder struct {
	// Items are in order of name.
	Items []Item
	// Listing is the folder's manifest.
	Listing blob.Sum

	// hasUnsaved is set if it holds anything that is ignored or left out.
	hasUnsaved bool
}

// Item is a file, link or directory. One that turns out not to be stored becomes absent.
type Item struct {
	manifest.Node
	Stamp tree.Stamp
}

// DropLost is for a cache that has been on disk, where nothing kept its blobs from being
// collected. It forgets each folder of which the store lacks anything.
func (c *Cache) DropLost(batch *blob.Batch) {
	for dir, folder := range c.Folders {
		folder.Listing = blob.Sum{}
		if slices.ContainsFunc(folder.Items, func(item Item) bool { return item.Kind == tree.File && !batch.Reuse(item.Sum, item.Size) }) {
			delete(c.Folders, dir)
		}
	}
}

// Scan is a worktree that has been walked. Read its files, and then call Finish.
type Scan struct {
	repo  repo.Repo
	began time.Time
	last  Cache

	mu   sync.Mutex
	next Cache
	// unread are the files that the last scan does not vouch for.
	unread           []file
	ignored, leftOut []string
	gitFiles         [][]string
	// folderStamps are by path, and from before each folder was listed.
	folderStamps map[string]tree.Stamp
}

// file is an item whose content is still to be read.
type file struct {
	path string
	item *Item
	// seen is its stamp at the walk, also if that is too recent to be kept.
	seen tree.Stamp
}

// Unread counts the files that are still to be read.
func (s *Scan) Unread() int { return len(s.unread) }

// HasSameNames reports whether it is certain that no file, link or folder has come or gone since the walk.
func (s *Scan) HasSameNames() bool {
	for dir, seen := range s.folderStamps {
		info, err := os.Lstat(filepath.Join(s.repo.Root, dir))
		if err != nil || !seen.ProvesUnchanged(tree.StampOf(info)) {
			return false
		}
	}
	return true
}

// Finish stores the listings. The cache holds only once the batch has been kept.
func (s *Scan) Finish(batch *blob.Batch) (files Files, next Cache, err error) {
	if files.Tree, err = s.putFolder(batch, ""); err != nil {
		return files, next, err
	}
	slices.Sort(s.leftOut)
	slices.Sort(s.ignored)
	slices.SortFunc(s.gitFiles, slices.Compare)
	if files.LeftOut, err = rows.Put(batch, s.leftOut); err != nil {
		return files, next, err
	}
	if files.Ignored, err = rows.Put(batch, s.ignored); err != nil {
		return files, next, err
	}
	files.GitFiles, err = rows.Put(batch, slices.Concat(s.gitFiles...))
	return files, s.next, err
}

func (s *Scan) putFolder(batch *blob.Batch, dir string) (_ blob.Sum, err error) {
	folder := s.next.Folders[dir]
	for i := range folder.Items {
		item := &folder.Items[i]
		if item.Kind != tree.Dir {
			continue
		}
		inner := s.next.Folders[join(dir, item.Name)]
		if inner == nil {
			item.Kind = tree.Absent
			continue
		}
		if item.Sum, err = s.putFolder(batch, join(dir, item.Name)); err != nil {
			return blob.Sum{}, err
		}
		// A tool's cache that ignores all its own files is no change to the worktree.
		if len(inner.Items) == 0 && inner.hasUnsaved {
			item.Kind, folder.hasUnsaved = tree.Absent, true
		}
	}
	folder.Items = slices.DeleteFunc(folder.Items, func(item Item) bool { return item.Kind == tree.Absent })

	last := s.last.Folders[dir]
	if last != nil && last.Listing != (blob.Sum{}) && slices.EqualFunc(last.Items, folder.Items, func(a, b Item) bool { return a.Node == b.Node }) {
		folder.Listing = last.Listing
		return folder.Listing, nil
	}
	nodes := make([]manifest.Node, len(folder.Items))
	for i, item := range folder.Items {
		nodes[i] = item.Node
	}
	folder.Listing, err = manifest.Put(batch, nodes)
	return folder.Listing, err
}

// note adds a path to one of the scan's lists.
func (s *Scan) note(list *[]string, p string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, p)
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
