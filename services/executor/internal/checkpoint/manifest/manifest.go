// Package manifest keeps a tree of files as one blob for each directory, which names the
// blobs of what is in it. So a new version costs only the directories that have changed.
package manifest

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Node is a file, link or directory. A directory's Sum is that of its listing, and zero if it is empty.
type Node struct {
	Name string
	tree.Entry
}

// A row of a listing is a name, a kind, a mode, a size, and a link's target or else a sum.
const rowWidth = 5

// Put stores a directory's listing. The nodes must be in order of name.
func Put(batch *blob.Batch, nodes []Node) (blob.Sum, error) {
	fields := make([]string, 0, rowWidth*len(nodes))
	for _, n := range nodes {
		content := n.Target
		if n.Kind != tree.Link {
			content = n.Sum.String()
		}
		fields = append(fields, n.Name, strconv.Itoa(int(n.Kind)), strconv.FormatUint(uint64(n.Mode), 8), strconv.FormatInt(n.Size, 10), content)
	}
	return rows.Put(batch, fields)
}

// Read returns a directory's listing.
func Read(blobs *blob.Store, sum blob.Sum) ([]Node, error) {
	table, err := rows.Read(blobs, sum, rowWidth)
	if err != nil {
		return nil, err
	}
	nodes := make([]Node, len(table))
	for i, row := range table {
		if nodes[i], err = parseNode(row); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func parseNode(row []string) (Node, error) {
	kind, kindErr := strconv.ParseUint(row[1], 10, 8)
	mode, modeErr := strconv.ParseUint(row[2], 8, 32)
	size, sizeErr := strconv.ParseInt(row[3], 10, 64)
	n := Node{Name: row[0], Entry: tree.Entry{Kind: tree.Kind(kind), Mode: fs.FileMode(mode), Size: size}}
	var sumErr error
	if n.Kind == tree.Link {
		n.Target = row[4]
	} else {
		n.Sum, sumErr = blob.Parse(row[4])
	}
	return n, errors.Join(kindErr, modeErr, sizeErr, sumErr)
}

// Diff returns what takes one tree to another, with each directory before what it holds.
func Diff(blobs *blob.Store, from, to blob.Sum) ([]tree.Change, error) {
	return appendDiff(nil, blobs, "", from, to)
}

func appendDiff(changes []tree.Change, blobs *blob.Store, prefix string, from, to blob.Sum) ([]tree.Change, error) {
	if from == to {
		return changes, nil
	}
	olds, oldErr := Read(blobs, from)
	news, newErr := Read(blobs, to)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	for len(olds)+len(news) > 0 {
		var name string
		var before, after tree.Entry
		order := compareFirst(olds, news)
		if order <= 0 {
			name, before, olds = olds[0].Name, olds[0].Entry, olds[1:]
		}
		if order >= 0 {
			name, after, news = news[0].Name, news[0].Entry, news[1:]
		}
		before, oldListing := splitListing(before)
		after, newListing := splitListing(after)
		if before != after {
			changes = append(changes, tree.Change{Path: prefix + name, Before: before, After: after})
		}
		var err error
		if changes, err = appendDiff(changes, blobs, prefix+name+"/", oldListing, newListing); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// compareFirst compares the first names of two listings. One that has run out comes last.
func compareFirst(a, b []Node) int {
	switch {
	case len(a) == 0:
		return 1
	case len(b) == 0:
		return -1
	}
	return strings.Compare(a[0].Name, b[0].Name)
}

// splitListing returns an entry as package tree has it, and its listing if it is a directory.
func splitListing(e tree.Entry) (_ tree.Entry, listing blob.Sum) {
	if e.Kind == tree.Dir {
		listing, e.Sum = e.Sum, blob.Sum{}
	}
	return e, listing
}

// Mark keeps all the blobs of a tree. It passes over a listing that is lost, through
// which nothing could be read anyway.
func Mark(blobs *blob.Store, sum blob.Sum, marks *blob.Marks) error {
	if !marks.Enter(sum) {
		return nil
	}
	nodes, err := Read(blobs, sum)
	if blob.IsLost(err) {
		return nil
	} else if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Kind != tree.Dir {
			marks.Keep(n.Sum)
		} else if err := Mark(blobs, n.Sum, marks); err != nil {
			return err
		}
	}
	return nil
}
