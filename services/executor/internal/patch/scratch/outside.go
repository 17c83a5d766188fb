package scratch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/treecopy"
)

// maxStandInBytes is for all the links of one copy.
const maxStandInBytes = 256 << 20

// standIn is a private copy of what a link out of the tree leads to. Without
// one, a fixer that wrote to the link would change the real thing.
type standIn struct {
	Path string
	// State changes when anything in it does.
	State string
}

// makeStandIn returns what the link at p is to lead to in place of target. What is
// too large or too odd to copy is left as it is, and the user is told.
func (c *copier) makeStandIn(ctx context.Context, p, target string) (string, error) {
	resolved, err := paths.Canonical(absTarget(c.base.Move.To, p, target))
	if err != nil || !filepath.IsAbs(target) || paths.Within(c.base.Move.To, target) {
		return target, nil
	}
	info, err := os.Stat(resolved)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return target, nil // Such as /dev/null.
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	dir := filepath.Join(filepath.Dir(c.base.Move.To), ".outside", strconv.Itoa(len(c.base.StandIns)+len(c.unguarded)))
	made := standIn{Path: filepath.Join(dir, filepath.Base(resolved))}
	size, err := sizeOf(ctx, resolved, nil, maxStandInBytes)
	if err = errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return "", err
	}
	fits := c.standInBytes+size <= maxStandInBytes
	holdsATree := paths.Within(resolved, dir) || paths.Within(resolved, c.base.Move.From)
	if !fits || holdsATree || copyWhole(ctx, resolved, made.Path, info) != nil {
		c.unguarded = append(c.unguarded, p)
		if c.cutLinks {
			target = made.Path
		}
		return target, nil
	}
	c.standInBytes += size
	made.State = stateOf(made.Path)
	c.base.StandIns[p] = made
	return made.Path, nil
}

// copyWhole copies nothing if info is nil: the link leads nowhere yet.
func copyWhole(ctx context.Context, from, to string, info fs.FileInfo) error {
	switch {
	case info == nil:
		return nil
	case info.IsDir():
		return treecopy.Tree(ctx, from, to, treecopy.Options{})
	}
	return treecopy.File(from, to)
}

// stateOf passes over Python's caches, which mere reading writes.
func stateOf(top string) string {
	sum := sha256.New()
	_ = filepath.WalkDir(top, func(p string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "__pycache__" {
			return filepath.SkipDir
		} else if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(p)
			fmt.Fprintf(sum, "%q %x", p, sha256.Sum256(data))
		}
		return nil
	})
	return string(sum.Sum(nil))
}
