package repo

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Export is a worktree's work as commits, in a stand-in that only borrows the repository's objects.
type Export struct {
	// Commit has all the work.
	Commit string

	repo Repo
}

// Work is what Export is made from.
type Work struct {
	State     State
	CommonDir string
	// Files is a directory that has the worktree's files, but for those in LeftOut.
	Files   string
	LeftOut tree.Set
	// At dates the last commit, so that the same work always gives the same one.
	At time.Time
}

// NewExport commits what was not committed, through the repository's filters. It keeps its
// files in dir, an empty directory.
func NewExport(ctx context.Context, g git.Git, blobs *blob.Store, w Work, dir string) (*Export, error) {
	objects, lost := filepath.Join(dir, "objects"), filepath.Join(dir, "lost")
	at, err := Register(filepath.Join(dir, "git"), w.CommonDir, w.Files, "export")
	if err := cmp.Or(err, os.Mkdir(objects, 0o700), os.Mkdir(lost, 0o700)); err != nil {
		return nil, err
	}
	r := New(g, w.Files, at)
	r.git = r.git.With("GIT_OBJECT_DIRECTORY="+objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+tree.Quote(filepath.Join(w.CommonDir, "objects")))
	if err := r.git.ShareFilterFolders(ctx, w.CommonDir, at.GitDir); err != nil {
		return nil, err
	}
	hasFloor, err := r.HasFloor(ctx, w.State)
	if err != nil {
		return nil, err
	}
	if !hasFloor {
		w.State = State{} // The commits have nothing to stand on, but the files are all here.
	}
	if err := r.RestoreObjects(ctx, blobs, w.State, lost); err != nil {
		return nil, err
	}
	files, err := r.writeTree(ctx, blobs, w, dir)
	if err != nil {
		return nil, err
	}
	commit, err := r.commitOnTop(ctx, w, files)
	if err != nil {
		return nil, err
	}
	return &Export{Commit: commit, repo: r}, r.git.Run(ctx, "update-ref", "--no-deref", "HEAD", commit)
}

// writeTree adds all the files to the index that the worktree had.
func (r Repo) writeTree(ctx context.Context, blobs *blob.Store, w Work, dir string) (string, error) {
	index, err := loadIndex(blobs, w.State.Index)
	if err != nil {
		return "", err
	}
	g, err := r.buildIndex(ctx, w.State.Head, index, dir)
	if err != nil {
		return "", err
	}
	// Neither a file that was left out nor one that a sparse checkout lacks has been deleted.
	tracked, err := g.Paths(ctx, "ls-files", "-z")
	if err != nil {
		return "", err
	}
	unseen := slices.Concat(
		slices.DeleteFunc(tracked, func(p string) bool { return !w.LeftOut.Covers(p) }),
		slices.DeleteFunc(pathsOf(index, skipWorktree), func(p string) bool { return exists(filepath.Join(w.Files, p)) }))
	if err := setFlag(ctx, g, assumeUnchanged, unseen); err != nil {
		return "", err
	}
	if g, err = g.WithRequiredFilters(ctx); err != nil {
		return "", err
	}
	// None of the files was ignored then, whatever the rules say now.
	if err := g.WithSetting("core.safecrlf", "false").Run(ctx, "add", "--all", "--force"); err != nil {
		return "", err
	}
	return g.Text(ctx, "write-tree")
}

// commitOnTop returns a commit that has the tree, and reaches both HEAD and the task's branch.
func (r Repo) commitOnTop(ctx context.Context, w Work, files string) (string, error) {
	head := cmp.Or(w.State.Head, w.State.Tip)
	args := []string{"commit-tree", "--no-gpg-sign", "-m", "Work that was not committed", files}
	g := r.git.AsRecoup(strconv.FormatInt(w.At.Unix(), 10))
	if head == "" {
		return g.Text(ctx, args...)
	}
	args = append(args, "-p", head)
	reachesTip, err := g.Holds(ctx, "merge-base", "--is-ancestor", cmp.Or(w.State.Tip, head), head)
	if err != nil {
		return "", err
	}
	if !reachesTip {
		return g.Text(ctx, append(args, "-p", w.State.Tip)...)
	}
	if committed, err := g.Text(ctx, "rev-parse", head+"^{tree}"); err != nil || committed == files {
		return head, err
	}
	return g.Text(ctx, args...)
}

// WriteBundle writes the commits, less what the known ones reach. That may be all of them.
func (e *Export) WriteBundle(ctx context.Context, known []string, out io.Writer) error {
	names := make([]string, len(known))
	for i, commit := range known {
		names[i] = commit + "^{commit}"
	}
	present, err := e.repo.resolve(ctx, names...)
	if err != nil {
		return err
	}
	revisions := []string{"HEAD"}
	for _, commit := range present {
		if commit != "" {
			revisions = append(revisions, "^"+commit)
		}
	}
	revisions = append(revisions, "--")
	if first, err := e.repo.git.Text(ctx, append([]string{"rev-list", "-1"}, revisions...)...); first == "" {
		return err
	}
	return e.repo.git.Pipe(ctx, nil, out, append([]string{"bundle", "create", "--quiet", "-"}, revisions...)...)
}
