// Package gitstate asks git what a tree is made of: its repositories, what they
// do not have, and what they ignore. It writes nothing into the tree.
package gitstate

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// What a directory with no repository ignores, besides what its .gitignore files say.
const defaultIgnores = `node_modules
__pycache__
.venv
.pytest_cache
.ruff_cache
.mypy_cache
.tox
.DS_Store
`

// Reader reads the state of trees.
type Reader struct {
	// emptyRepo is an empty repository, through which git reads a plain directory.
	emptyRepo string
	exclude   []string
}

// New returns a Reader that keeps its own files in dir. Each excluded
// directory, given by its canonical path, is left out of the trees that hold it.
func New(dir string, exclude ...string) (*Reader, error) {
	r := &Reader{emptyRepo: dir, exclude: exclude}
	err := errors.Join(os.MkdirAll(filepath.Join(dir, "objects"), 0o700), os.MkdirAll(filepath.Join(dir, "refs"), 0o700))
	for file, want := range map[string]string{filepath.Join(dir, "HEAD"): "ref: refs/heads/main\n", r.ignoreFile(): defaultIgnores} {
		if have, _ := os.ReadFile(file); string(have) != want {
			err = errors.Join(err, atomicfile.Write(file, []byte(want)))
		}
	}
	return r, err
}

func (r *Reader) ignoreFile() string { return filepath.Join(r.emptyRepo, "ignore") }

// Part is a repository's work tree, or a plain directory, less the parts inside it.
type Part struct {
	// Dir is "." for the part at the root.
	Dir string
	// Repository is zero for a plain directory.
	Repository Repository
	// Commit has every file of the part that is neither loose nor ignored. It is
	// empty if they are all loose.
	Commit string
	// Head is zero in what an earlier version stored.
	Head Head
}

// State is what one tree is made of. Its paths are relative to Root.
type State struct {
	Root string
	// Parts has each part before those inside it.
	Parts []Part
	// Loose are the paths that may differ from their part's commit, deleted ones
	// included. The value says whether git tracks the path.
	Loose map[string]bool
	// Ignored has an ignored directory in place of all that it holds.
	Ignored tree.Set
	// Excluded is Recoup's own state.
	Excluded tree.Set
}

// Tree reads the state of the tree at root, which Root has found.
func (r *Reader) Tree(ctx context.Context, g git.Git, root string) (*State, error) {
	state := &State{Root: root, Loose: map[string]bool{}, Ignored: tree.Set{}, Excluded: tree.Set{}}
	for _, dir := range r.exclude {
		if rel, err := filepath.Rel(root, dir); err == nil && rel != "." && paths.Within(root, dir) {
			state.Excluded[filepath.ToSlash(rel)] = true
		}
	}
	return state, r.addPart(ctx, g, state, ".", false)
}

func (r *Reader) addPart(ctx context.Context, g git.Git, state *State, dir string, inRepository bool) error {
	abs := filepath.Join(state.Root, dir)
	repo, err := RepositoryAt(ctx, g, abs)
	if err != nil {
		return err
	}
	l, err := list(ctx, r.gitFor(g, repo, abs), r.options(repo))
	if err != nil {
		return unusable(abs, err)
	}
	var head Head
	if repo.Exists() {
		head = Head{Branch: l.branch, Commit: l.commit}
	}
	if inRepository && paths.Within(abs, repo.CommonDir) {
		// Whatever deletes such a directory deletes its commits too.
		l.commit = ""
		for entry := range records(l.index) {
			l.tracked = append(l.tracked, indexPath(entry))
		}
	}
	state.Parts = append(state.Parts, Part{Dir: dir, Repository: repo, Commit: l.commit, Head: head})

	inner := l.submodules
	for _, p := range l.untracked {
		if nested, ok := strings.CutSuffix(p, "/"); ok {
			inner = append(inner, nested)
		} else {
			state.addLoose(path.Join(dir, p), false)
		}
	}
	for _, p := range l.tracked {
		state.addLoose(path.Join(dir, p), true)
	}
	for _, p := range l.ignored {
		state.Ignored[path.Join(dir, p)] = true
	}
	for _, p := range inner {
		p = path.Join(dir, p)
		if state.Excluded.Covers(p) {
			continue
		}
		if !isRealDir(filepath.Join(state.Root, p)) {
			state.addLoose(p, true) // Something has taken a submodule's place.
		} else if err := r.addPart(ctx, g, state, p, inRepository || repo.Exists()); err != nil {
			return err
		}
	}
	return nil
}

func (state *State) addLoose(p string, tracked bool) {
	if !state.Excluded.Covers(p) {
		state.Loose[p] = tracked
	}
}

// isRealDir reports whether dir is a directory that is reached through no link.
func isRealDir(dir string) bool {
	resolved, _ := filepath.EvalSymlinks(dir)
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && resolved == dir
}

// gitFor returns a git that reads workTree by the index and rules of repo.
func (r *Reader) gitFor(g git.Git, repo Repository, workTree string) git.Git {
	return g.In(workTree).With("GIT_DIR="+cmp.Or(repo.GitDir, r.emptyRepo), "GIT_WORK_TREE="+workTree)
}

func (r *Reader) options(repo Repository) []string {
	// The monitor is a daemon that would write into the user's .git.
	options := []string{"-c", "core.fsmonitor=false"}
	if !repo.Exists() {
		options = append(options, "-c", "core.excludesFile="+r.ignoreFile())
	}
	return options
}
