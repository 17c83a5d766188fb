package scratch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/recoup/recoup/services/executor/internal/patch/blob"
	"github.com/recoup/recoup/services/executor/internal/patch/tree"
)

func (c *copier) copyFile(p string, watched bool) error {
	src, err := os.OpenFile(c.live(p), tree.ReadFlags, 0)
	if err != nil {
		return c.passOver(p, err)
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	dst, err := os.OpenFile(c.copy(p), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	made := copied{Live: tree.Describe(info)}
	switch {
	case info.Size() <= maxRepointed && namesItsTree(c.base.Move.From, p):
		err = c.repointFile(dst, src, &made)
	case watched:
		made.Live.Sum, made.Live.Size, err = blob.Copy(dst, src)
	default:
		_, err = io.Copy(dst, src) // The kernel does it, by sharing blocks where it can.
	}
	if err == nil {
		err = finish(dst, info, &made)
	}
	c.record(p, watched, made)
	return errors.Join(err, dst.Close())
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

// finish gives a new file the original's mode and time, and stamps it.
func finish(dst *os.File, live fs.FileInfo, made *copied) error {
	if err := dst.Chmod(made.Live.Mode); err != nil {
		return err
	}
	// Under its old time, a repointed module could pass for the one in Python's cache.
	if made.Repointed == nil {
		if err := os.Chtimes(dst.Name(), time.Time{}, live.ModTime()); err != nil {
			return err
		}
	}
	info, err := dst.Stat()
	if err == nil {
		made.Stamp = stampOf(info)
	}
	return err
}

func (c *copier) copyLink(ctx context.Context, p string, watched bool) error {
	target, err := os.Readlink(c.live(p))
	if err != nil {
		return c.passOver(p, err)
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
