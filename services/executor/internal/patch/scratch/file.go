package scratch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// From this size on, the kernel copies a watched file, and shares its blocks where the file
// system can. A smaller one costs less to write than to read a second time for its sum.
const minShared = 256 << 10

func (c *copier) copyFile(leaf treecopy.Leaf, watched bool) error {
	p := leaf.Path
	src, err := leaf.Open()
	if errors.Is(err, treecopy.ErrNotRegular) {
		return nil // It has just been replaced.
	} else if err != nil {
		return c.skipUnreadable(p, err)
	}
	defer src.Close()

	made := copied{Live: tree.Describe(src.Info)}
	info, err := leaf.Create(src, func(to *os.File, from io.Reader) (edited bool, err error) {
		switch {
		case src.Info.Size() <= maxRepointed && namesItsTree(c.base.Move.From, p):
			err = c.repointFile(to, from, &made)
			return made.Repointed != nil, err
		case watched && src.Info.Size() >= minShared:
			return false, shareFile(to, from, &made)
		case watched:
			made.Live.Sum, made.Live.Size, err = blob.Copy(to, from)
			return false, err
		}
		return treecopy.Verbatim(to, from)
	})
	if err != nil {
		return err
	}
	made.Stamp = tree.StampOf(info)
	c.record(p, watched, made)
	if made.Repointed == nil {
		c.recordCopied(src.Info, made)
	}
	return nil
}

// shareFile takes the sum from the copy, since the live file may have changed by then.
func shareFile(dst *os.File, src io.Reader, made *copied) (err error) {
	if _, err := treecopy.Verbatim(dst, src); err != nil {
		return err
	}
	if _, err := dst.Seek(0, io.SeekStart); err != nil {
		return err
	}
	made.Live.Sum, made.Live.Size, err = blob.Hash(dst)
	return err
}

func (c *copier) repointFile(dst io.Writer, src io.Reader, made *copied) error {
	data, err := io.ReadAll(src)
	if err != nil {
		return err
	}
	made.Live.Sum, made.Live.Size = sha256.Sum256(data), int64(len(data))
	// A path of another length would break a compiled program.
	if moved := []byte(c.base.Move.Text(string(data))); !bytes.Equal(moved, data) && !bytes.Contains(data, []byte{0}) {
		data = moved
		made.Repointed = &tree.Entry{Kind: tree.File, Mode: made.Live.Mode, Size: int64(len(data)), Sum: sha256.Sum256(data)}
	}
	_, err = dst.Write(data)
	return err
}

func (c *copier) copyLink(ctx context.Context, p string, watched bool) error {
	target, err := os.Readlink(c.live(p))
	if err != nil {
		return c.skipUnreadable(p, err)
	}
	made := copied{Live: tree.Entry{Kind: tree.Link, Target: target}}
	moved := linkInCopy(c.base.Move, p, target)
	// An ignored link, or a virtualenv's, leads to a tool that must stay where it is.
	if watched && !namesItsTree(c.base.Move.From, p) {
		if moved, err = c.makeStandIn(ctx, p, moved); err != nil {
			return err
		}
	}
	if moved != target {
		made.Repointed = &tree.Entry{Kind: tree.Link, Target: moved}
	}
	c.record(p, watched, made)
	return os.Symlink(made.inCopy().Target, c.copy(p))
}
