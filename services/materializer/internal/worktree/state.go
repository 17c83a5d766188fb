package worktree

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Condition says what is at a worktree's path.
type Condition int

const (
	// Sound is the task's own worktree, which git can read.
	Sound Condition = iota + 1
	// Deleted is nothing, or an empty directory.
	Deleted
	// Foreign is something that is not the task's worktree, or no longer is.
	Foreign
	// Damaged is the task's own worktree, which git cannot read.
	Damaged
)

// State is what a worktree is now, whatever was recorded when it was made.
type State struct {
	Condition Condition
	// Problem says what is wrong and what to do, unless the worktree is Sound.
	Problem error

	// Path is the top of the checkout.
	Path string
	// CommonDir is the repository's .git directory, or "" if the repository is gone.
	CommonDir string
	// Branch is the task's branch by its present name, and Tip its commit. Both are
	// empty if the branch is gone. They are known also for a worktree that is Deleted.
	Branch, Tip string
	// nameIsTaken is set if the branch has been given the name of somebody else's on a remote.
	nameIsTaken bool

	// The rest is known only for a worktree that is Sound.

	// GitDir holds the worktree's HEAD and index.
	GitDir string
	// Current is the branch that is checked out, or "" on a detached HEAD.
	Current string
	// Head is the commit that is checked out, or "" on a branch that has none.
	Head string
	// MergeBase is the commit that the task's own work stands on.
	MergeBase string
	Operation Operation
	// Conflicts are the paths that are not merged.
	Conflicts []string
	// UnfinishedSubmodules are those, at any depth, with an Operation or Conflicts.
	// Only those two and the Path are known of each.
	UnfinishedSubmodules []State
}

// Inspect asks git what the worktree is now. It changes nothing. Whatever commits,
// pushes, compares, removes or remakes a worktree goes by its answer.
func (w Worktree) Inspect(ctx context.Context, g git.Git, record *pb.Checkout) (State, error) {
	s, err := w.InspectBranch(ctx, g, record)
	if err != nil || s.Condition != Sound {
		return s, err
	}
	s.MergeBase, err = mergeBase(ctx, w.in(g), record, s.Head)
	return s.withFailure(err)
}

// InspectBranch is Inspect without the merge base, which takes git the longest.
func (w Worktree) InspectBranch(ctx context.Context, g git.Git, record *pb.Checkout) (State, error) {
	s := w.locate()
	if s.CommonDir == "" {
		return s, nil
	}
	w.CommonDir = s.CommonDir

	var err error
	if s.Condition == Sound {
		err = s.readCheckout(ctx, w.in(g))
	}
	if s.Head != "" && s.Current == record.GetBranch() {
		s.Branch, s.Tip = s.Current, s.Head
	} else if err == nil {
		s.Branch, s.Tip, err = w.findBranch(ctx, g, record, s.Current)
	}
	if err == nil && s.Branch != "" && s.Branch != record.GetBranch() {
		s.nameIsTaken, err = w.isTakenOnRemote(ctx, g, s)
	}
	return s.withFailure(err)
}

// InspectLinked is Inspect for a checkout of the user's own, where every branch is theirs.
func InspectLinked(ctx context.Context, g git.Git, record *pb.Checkout) (State, error) {
	s := State{Condition: Sound, Path: record.GetTarget()}
	if _, err := os.Lstat(filepath.Join(s.Path, ".git")); paths.IsMissing(err) {
		s.Condition = Deleted
		s.Problem = apierr.Fault(apierr.SourceMissing, nil, "%s is gone, or is no longer a git checkout; put it back", s.Path)
		return s, nil
	}
	g = g.In(s.Path).With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(s.Path))
	var err error
	if s.GitDir, err = g.Text(ctx, "rev-parse", "--absolute-git-dir"); err == nil {
		err = s.readCheckout(ctx, g)
	}
	if err == nil {
		s.MergeBase, err = mergeBase(ctx, g, record, s.Head)
	}
	return s.withFailure(err)
}

// locate follows the two pointers that tie a worktree to its repository: from its
// .git file to its registration, and back. Git itself looks only at the first, which
// after a fresh clone can lead to the registration of another worktree.
func (w Worktree) locate() State {
	s := State{Path: w.Path, CommonDir: w.CommonDir}
	gitDir := readPointer(filepath.Join(w.Path, ".git"), "gitdir: ")
	pointsBack := gitDir != "" && sameFile(readPointer(filepath.Join(gitDir, "gitdir"), ""), filepath.Join(w.Path, ".git"))

	if _, err := os.Stat(w.CommonDir); paths.IsMissing(err) {
		// `git worktree repair` tells a worktree where its repository has moved.
		s.CommonDir = ""
		if pointsBack {
			s.CommonDir = readPointer(filepath.Join(gitDir, "commondir"), "")
		}
	}
	info, err := os.Lstat(w.Path)
	switch {
	case paths.IsMissing(err), err == nil && info.IsDir() && isEmpty(w.Path):
		s.Condition = Deleted
		s.Problem = apierr.Fault(apierr.SourceMissing, nil, "the worktree %s has been deleted; a prompt or a retry brings it back, as its last checkpoint had it", w.Path)
	case err != nil:
		s.Condition = Damaged
		s.Problem = apierr.Fault(apierr.RepositoryUnusable, nil, "the worktree cannot be read: %v", err)
	case s.CommonDir == "":
		s.Condition = Foreign
		s.Problem = apierr.Fault(apierr.SourceMissing, nil, "the repository %s is gone; put it back, or run `git worktree repair` where it is now", w.CommonDir)
	case info.IsDir() && pointsBack && sameFile(filepath.Dir(filepath.Dir(gitDir)), s.CommonDir):
		s.Condition, s.GitDir = Sound, gitDir
	default:
		s.Condition = Foreign
		s.Problem = apierr.Fault(apierr.WorkspaceConflict, nil,
			"%s is no longer a worktree of %s, and was left as it is; move it away, and the next prompt makes a new one that you can copy its files into", w.Path, s.CommonDir)
	}
	return s
}

// readPointer returns the path that one of git's small files holds after a prefix, or "".
func readPointer(file, prefix string) string {
	text, err := os.ReadFile(file)
	target, found := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	if err != nil || !found || target == "" {
		return ""
	}
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(file), target)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func isEmpty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

// readCheckout fills in what is checked out, and what is under way.
func (s *State) readCheckout(ctx context.Context, g git.Git) error {
	err := s.readHead(ctx, g)
	if err != nil {
		return err
	}
	if s.Conflicts, err = conflicts(ctx, g); err != nil {
		return s.indexFault(err)
	}
	if s.Operation, err = operationIn(ctx, g, s.GitDir); err != nil {
		return err
	}
	s.UnfinishedSubmodules, err = unfinishedSubmodules(ctx, g, s.Path)
	return err
}

func (s *State) readHead(ctx context.Context, g git.Git) error {
	// One call serves a branch that has a commit, which is nearly every case.
	out, err := g.Text(ctx, "rev-parse", "HEAD^{commit}", "--symbolic-full-name", "HEAD", "--")
	if lines := strings.Split(out, "\n"); err == nil && len(lines) == 3 && strings.HasPrefix(lines[1], "refs/heads/") {
		s.Head, s.Current = lines[0], strings.TrimPrefix(lines[1], "refs/heads/")
		return nil
	}
	ref, err := g.Lookup(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return err
	}
	s.Current = strings.TrimPrefix(ref, "refs/heads/")
	s.Head, err = g.Lookup(ctx, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	return err
}

// indexFault is for a command that reads the index and nothing else.
func (s *State) indexFault(err error) error {
	return git.Fault(err, apierr.RepositoryUnusable, "git cannot read the index of %s (%s); this makes a new one, and changes no file: %s && %s",
		filepath.Base(s.Path), git.Reason(err), commands.Join("rm", filepath.Join(s.GitDir, "index")), commands.Join("git", "-C", s.Path, "reset"))
}

// withFailure makes a failure of git's part of the state, and passes any other error on.
func (s State) withFailure(err error) (State, error) {
	err = git.Quote(err, apierr.RepositoryUnusable, "git cannot read %s", s.Path)
	if err == nil || apierr.FaultOf(err).GetCategory() != apierr.RepositoryUnusable {
		return s, err
	}
	s.Condition, s.Problem = Damaged, err
	return s, nil
}

// Update returns a source's checkout as the state finds it.
func (s State) Update(source *pb.Source) *pb.Checkout {
	k := proto.CloneOf(source.GetCheckout())
	k.CommonDir = cmp.Or(s.CommonDir, k.GetCommonDir())
	if s.MergeBase != "" {
		k.MergeBase = s.MergeBase
	}
	if s.Branch == "" {
		return k
	}
	// A pull request cannot follow a rename, so its branch keeps its name on the remote.
	if k.GetRemoteBranch() == k.GetBranch() && source.GetPullRequest() == "" && !s.nameIsTaken {
		k.RemoteBranch = s.Branch
	}
	k.Branch, k.BranchTip = s.Branch, s.Tip
	return k
}
