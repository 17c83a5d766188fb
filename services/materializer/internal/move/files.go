package move

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
)

// fileChange is what a move does at one path of a checkout.
type fileChange struct {
	Path    []byte `json:"path"`
	Removes bool   `json:"removes,omitempty"`
	Writes  bool   `json:"writes,omitempty"`
	// IsSubmodule asks for an empty folder, as in any checkout.
	IsSubmodule bool `json:"is_submodule,omitempty"`
	// Before is how the file looked when it was checked. It is zero if there was none.
	Before stamp `json:"before,omitzero"`
}

type stamp struct {
	Size     int64       `json:"size"`
	Modified int64       `json:"modified"`
	Mode     fs.FileMode `json:"mode"`
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{Size: info.Size(), Modified: info.ModTime().UnixNano(), Mode: info.Mode()}
}

func (p *part) stagedFile(name string) string {
	return filepath.Join(p.stageDir(), "files", filepath.FromSlash(name))
}

// stageFiles writes the new files beside the checkout's own, and syncs them.
func (p *part) stageFiles(ctx context.Context, g git.Git) error {
	names := p.written()
	if len(names) == 0 {
		return nil
	}
	if err := os.Mkdir(p.stagedFile("."), 0o700); err != nil {
		return err
	}
	if err := p.checkOut(ctx, g, names); err != nil {
		return err
	}
	for _, name := range names {
		if err := syncFile(p.stagedFile(name)); err != nil {
			return err
		}
	}
	return nil
}

func (p *part) written() (names []string) {
	for _, f := range p.Files {
		if f.Writes {
			names = append(names, string(f.Path))
		}
	}
	return names
}

func (p *part) checkOut(ctx context.Context, g git.Git, names []string) error {
	dir := p.stagedFile(".")
	if p.Checkout.Files != p.Checkout.Index {
		return p.git(g).CheckOutFiles(ctx, p.Checkout.Files.To, names, dir)
	}
	// The draft has these very files, which saves the making of another index.
	g = g.At(dir, p.Checkout.GitDir).WithPrivateIndex(p.draft())
	return g.Pipe(ctx, strings.NewReader(strings.Join(names, "\x00")), nil, "checkout-index", "-z", "--stdin")
}

// refresh tells the draft how the new files look on disk, which saves later commands from reading them.
func (p *part) refresh(ctx context.Context, g git.Git) error {
	// Git matches every name against every entry, so for many it is quicker to look at all.
	const few = 100
	names := p.written()
	if len(names) == 0 || len(names) > few || p.Checkout.Files != p.Checkout.Index {
		return p.onDraft(g).Run(ctx, "update-index", "-q", "--unmerged", "--refresh")
	}
	return p.onDraft(g).With("GIT_LITERAL_PATHSPECS=1").Run(ctx, append([]string{"add", "--refresh", "--"}, names...)...)
}

func syncFile(name string) error {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// renameFiles puts the staged files in place, and returns the paths that it had to leave. It can be repeated.
func (p *part) renameFiles() (leftBehind []string) {
	// Removals go first, since a file may take the place of a folder.
	for _, f := range p.Files {
		if f.Removes && !p.remove(f) {
			leftBehind = append(leftBehind, p.abs(string(f.Path)))
		}
	}
	for _, f := range p.Files {
		name := string(f.Path)
		if f.IsSubmodule && p.obstacleAbove(name) == "" {
			_ = os.MkdirAll(p.abs(name), 0o777) // Git does not mind its absence.
		}
		if f.Writes && !p.write(f) {
			leftBehind = append(leftBehind, p.abs(name))
		}
	}
	return leftBehind
}

func (p *part) remove(f fileChange) (done bool) {
	defer failpoint.Around("move: remove a file")()
	name := string(f.Path)
	info, err := os.Lstat(p.abs(name))
	switch {
	case p.obstacleAbove(name) != "", err == nil && info.IsDir():
		return true // What an earlier try has put there is not the old file.
	case paths.IsMissing(err):
	case err != nil || stampOf(info) != f.Before || os.Remove(p.abs(name)) != nil:
		return false
	}
	// Git keeps no empty folders. One that is not empty refuses to go.
	for dir := path.Dir(name); dir != "." && os.Remove(p.abs(dir)) == nil; {
		dir = path.Dir(dir)
	}
	return true
}

func (p *part) write(f fileChange) (done bool) {
	defer failpoint.Around("move: write a file")()
	name := string(f.Path)
	if _, err := os.Lstat(p.stagedFile(name)); paths.IsMissing(err) {
		return true // An earlier try has renamed it.
	}
	info, err := os.Lstat(p.abs(name))
	switch {
	case p.obstacleAbove(name) != "":
		return false
	case paths.IsMissing(err):
	case err != nil:
		return false
	case info.IsDir():
		removeEmptyFolders(p.abs(name))
	case stampOf(info) != f.Before:
		return false
	}
	return os.MkdirAll(filepath.Dir(p.abs(name)), 0o777) == nil && os.Rename(p.stagedFile(name), p.abs(name)) == nil
}

// removeEmptyFolders ignores all errors: what stays makes the rename fail.
func removeEmptyFolders(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmptyFolders(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}
