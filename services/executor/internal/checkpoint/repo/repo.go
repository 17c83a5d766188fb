// Package repo reads what git knows of a worktree, and puts that back: HEAD, the task's
// branch, the index, a merge or rebase under way, and the objects that those need.
// Reading writes nothing into the repository.
package repo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
)

// Repo is a worktree and its registration in a repository.
type Repo struct {
	gitstate.Repository
	// Root is where the files are.
	Root string

	git git.Git
}

// New returns the worktree at root. Git is told where the registration is, so the
// worktree's .git file plays no part.
func New(g git.Git, root string, at gitstate.Repository) Repo {
	g = g.In(root).With("GIT_DIR="+at.GitDir, "GIT_WORK_TREE="+root, "GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1")
	// The monitor is a daemon that would write into the user's .git.
	return Repo{Repository: at, Root: root, git: g.WithoutHooks().WithSetting("core.fsmonitor", "false")}
}

// Locate finds the registration of the worktree at root, by its .git file or else where
// it was last. If that is gone too, the result has only the repository, or nothing.
func Locate(root string, last gitstate.Repository) gitstate.Repository {
	for _, gitDir := range []string{gitDirOf(root), last.GitDir} {
		// A registration names its worktree, so one that has been given to another is not taken.
		if gitDir == "" || !sameFile(filepath.Dir(readPath(filepath.Join(gitDir, "gitdir"), "")), root) {
			continue
		}
		if commonDir := readPath(filepath.Join(gitDir, "commondir"), ""); commonDir != "" && exists(filepath.Join(gitDir, "HEAD")) {
			return gitstate.Repository{GitDir: gitDir, CommonDir: commonDir}
		}
	}
	if last.CommonDir != "" && exists(filepath.Join(last.CommonDir, "objects")) {
		return gitstate.Repository{CommonDir: last.CommonDir}
	}
	return gitstate.Repository{}
}

// gitDirOf returns where the .git in a directory leads, or "".
func gitDirOf(dir string) string {
	dotGit := filepath.Join(dir, ".git")
	if info, err := os.Lstat(dotGit); err == nil && info.IsDir() {
		return dotGit
	}
	return readPath(dotGit, gitFilePrefix)
}

const gitFilePrefix = "gitdir: "

// readPath returns the path that one of git's small files holds, or "".
func readPath(file, prefix string) string {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 8<<10 {
		return ""
	}
	data, _ := os.ReadFile(file) // What cannot be read leads nowhere.
	return parsePath(file, string(data), prefix)
}

// LeadsToRepository reports whether a .git file would, if it had this content.
func LeadsToRepository(file, content string) bool {
	gitDir := parsePath(file, content, gitFilePrefix)
	return gitDir != "" && exists(filepath.Join(gitDir, "HEAD"))
}

func parsePath(file, content, prefix string) string {
	path, ok := strings.CutPrefix(strings.TrimRight(content, "\r\n"), prefix)
	switch {
	case !ok || path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(file), path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && filepath.IsAbs(a) && os.SameFile(infoA, infoB)
}

// Register writes a registration with no index into gitDir. Outside the repository it is a
// stand-in, through which git reads a worktree that the repository knows nothing of.
func Register(gitDir, commonDir, root, branch string) (gitstate.Repository, error) {
	if err := os.MkdirAll(gitDir, 0o777); err != nil {
		return gitstate.Repository{}, err
	}
	write := func(name, line string) error {
		return os.WriteFile(filepath.Join(gitDir, name), []byte(line+"\n"), 0o666)
	}
	// Git passes over a registration until it has its gitdir file.
	err := errors.Join(write("commondir", commonDir), write("HEAD", "ref: "+BranchRef(branch)))
	if err == nil {
		err = write("gitdir", filepath.Join(root, ".git"))
	}
	return gitstate.Repository{GitDir: gitDir, CommonDir: commonDir}, err
}

// Reconnect gives a worktree back the .git file and the registration that it has lost.
func Reconnect(root, branch string, at gitstate.Repository) error {
	if at.Exists() && sameFile(gitDirOf(root), at.GitDir) {
		return nil
	}
	dotGit := filepath.Join(root, ".git")
	if info, err := os.Lstat(dotGit); err == nil && info.IsDir() {
		return &ReplacedError{Path: dotGit}
	}
	defer failpoint.Around("rewind: reconnect the worktree")()
	gitDir := cmp.Or(at.GitDir, filepath.Join(at.CommonDir, "worktrees", "recoup-"+ids.New()))
	// The file comes first, so that a crash leaves no registration that nothing leads to.
	if err := errors.Join(atomicfile.Sweep(dotGit), atomicfile.Write(dotGit, []byte(gitFilePrefix+gitDir+"\n"))); err != nil || at.Exists() {
		return err
	}
	_, err := Register(gitDir, at.CommonDir, root, branch)
	return err
}

// ReplacedError means that another repository has been made in a worktree's place.
type ReplacedError struct {
	Path string
}

func (e *ReplacedError) Error() string {
	return fmt.Sprintf("%s is now a repository of its own", e.Path)
}

// Nested returns the repository whose work tree begins at dir, inside this one.
func (r Repo) Nested(dir string) (Repo, bool) {
	gitDir := gitDirOf(dir)
	nested := Repo{Repository: gitstate.Repository{GitDir: gitDir}, Root: dir, git: r.git.In(dir).With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+dir)}
	return nested, gitDir != "" && exists(filepath.Join(gitDir, "HEAD"))
}
