// Package diff describes changes: for git to apply, for people to read, and for
// a reviewer to judge.
package diff

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Differ writes the diff of one set of changes.
type Differ struct {
	git     git.Git
	changes []tree.Change
}

// New commits both sides of the changes to a repository that it makes in work,
// an empty directory. Of env it uses only what finds git, so that no setting
// of the user's can alter the diff.
func New(ctx context.Context, procs *proc.Supervisor, env environ.Env, work string, blobs *blob.Store, changes []tree.Change) (Differ, error) {
	g := git.New(procs, environ.Env{
		"PATH=" + env.Get("PATH"), "SYSTEMROOT=" + env.Get("SYSTEMROOT"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
	}, work).With("GIT_DIR=" + filepath.Join(work, "git"))
	if err := g.Run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return Differ{}, err
	}
	stream, err := os.Create(filepath.Join(work, "stream"))
	if err != nil {
		return Differ{}, err
	}
	defer stream.Close()
	w := bufio.NewWriter(stream)
	if err := errors.Join(
		writeCommit(w, "before", blobs, changes, func(c tree.Change) tree.Entry { return c.Before }),
		writeCommit(w, "after", blobs, changes, func(c tree.Change) tree.Entry { return c.After }),
		w.Flush(),
	); err != nil {
		return Differ{}, err
	}
	if _, err := stream.Seek(0, io.SeekStart); err != nil {
		return Differ{}, err
	}
	return Differ{git: g, changes: changes}, g.Pipe(ctx, stream, nil,
		"-c", "core.compression=0", "-c", "core.fsync=none", "-c", "core.ignoreCase=false", "-c", "fastimport.unpackLimit=0",
		"fast-import", "--quiet", "--depth=0")
}

// writeCommit writes one side in the language of `git fast-import`.
func writeCommit(w *bufio.Writer, branch string, blobs *blob.Store, changes []tree.Change, side func(tree.Change) tree.Entry) error {
	fmt.Fprintf(w, "commit refs/heads/%s\ncommitter Recoup <> 0 +0000\ndata 0\n", branch)
	for _, c := range changes {
		e := side(c)
		if !e.IsLeaf() {
			continue
		}
		data, err := contentOf(blobs, e)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "M %o inline %s\ndata %d\n%s\n", gitMode(e), tree.Quote(c.Path), len(data), data)
	}
	return nil
}

func gitMode(e tree.Entry) int {
	switch {
	case e.Kind == tree.Link:
		return 0o120000
	case e.Mode&0o100 != 0:
		return 0o100755
	}
	return 0o100644
}

// contentOf returns a file's bytes or a link's target, and else nothing.
func contentOf(blobs *blob.Store, e tree.Entry) ([]byte, error) {
	if e.Kind == tree.File {
		return blobs.Bytes(e.Sum)
	}
	return []byte(e.Target), nil
}

// Whole returns the diff that `git apply` takes at the root.
func (d Differ) Whole(ctx context.Context) ([]byte, error) { return d.run(ctx, "--binary") }

// Stream writes the diff with or without binary payloads. Nothing in it is redacted.
func (d Differ) Stream(ctx context.Context, out io.Writer, binary bool) error {
	if binary {
		return d.write(ctx, out, "--binary")
	}
	return d.write(ctx, out, "--abbrev")
}

func (d Differ) run(ctx context.Context, option string) ([]byte, error) {
	var out bytes.Buffer
	err := d.write(ctx, &out, option)
	return out.Bytes(), err
}

func (d Differ) write(ctx context.Context, out io.Writer, option string) error {
	renames := "--find-renames"
	if slices.ContainsFunc(d.changes, func(c tree.Change) bool { return c.Before.Kind == tree.Link && c.After.Kind == tree.Dir }) {
		renames = "--no-renames" // Git writes where a link was only if it sees the link deleted.
	}
	// Git writes every letter beyond ASCII in octal, and nobody can review such a name. Only one that is not text needs it.
	inOctal := slices.ContainsFunc(d.changes, func(c tree.Change) bool { return !utf8.ValidString(c.Path) })
	return d.git.Pipe(ctx, nil, out, "-c", fmt.Sprint("core.quotePath=", inOctal), "diff-tree", "--patch", renames, option, "before", "after", "--")
}
