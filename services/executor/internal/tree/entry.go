// Package tree describes what is at the paths of a directory tree, and reads
// them without ever following a link. Paths are relative, with forward slashes,
// and may hold any bytes.
package tree

import (
	"io/fs"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
)

// Kind is the sort of thing that is at a path.
type Kind uint8

// The kinds. Their numbers are stored.
const (
	Absent Kind = iota
	File
	Link
	Dir
	// Special is a socket, FIFO or device, which is never opened.
	Special
)

// Entry is all that is kept of a path. Equal entries compare equal.
type Entry struct {
	Kind Kind
	// Mode is a file's or directory's permissions, with setuid, setgid and sticky.
	Mode fs.FileMode
	// Size and Sum are a file's.
	Size int64
	Sum  blob.Sum
	// Target is a link's.
	Target string
}

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Describe returns the entry for info, less its sum and target.
func Describe(info fs.FileInfo) Entry {
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return Entry{Kind: File, Mode: mode & modeBits, Size: info.Size()}
	case mode.IsDir():
		return Entry{Kind: Dir, Mode: mode & modeBits}
	case mode&fs.ModeSymlink != 0:
		return Entry{Kind: Link}
	}
	return Entry{Kind: Special}
}

// IsLeaf reports whether the entry is a file or a link, which are all that git knows.
func (e Entry) IsLeaf() bool { return e.Kind == File || e.Kind == Link }

// Change is what becomes of one path.
type Change struct {
	Path          string
	Before, After Entry
}

// Reverse returns the change that undoes c.
func (c Change) Reverse() Change { return Change{Path: c.Path, Before: c.After, After: c.Before} }

// OfLeaf reports whether there is a file or link on either side.
func (c Change) OfLeaf() bool { return c.Before.IsLeaf() || c.After.IsLeaf() }

// Kind says what a change does to a file or link.
func (c Change) Kind() commonv1.ChangeKind {
	switch {
	case !c.Before.IsLeaf():
		return commonv1.ChangeKind_CHANGE_KIND_ADDED
	case !c.After.IsLeaf():
		return commonv1.ChangeKind_CHANGE_KIND_DELETED
	}
	return commonv1.ChangeKind_CHANGE_KIND_MODIFIED
}
