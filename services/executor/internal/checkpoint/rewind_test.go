package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

const project = "echo base >a; echo base >b; echo '*.log' >.gitignore"

func TestARewindUndoesWhateverWasDone(t *testing.T) {
	const work = "echo committed >>a; git commit -qam work; echo staged >>b; git add b; echo edited >>b; echo new >c; chmod 600 c; ln -s a link; mkdir empty"
	conflict := "git switch -qc side main; echo theirs >a; git commit -qam theirs; git switch -q work; echo mine >a; git commit -qam mine; "
	for name, c := range map[string]struct{ before, after string }{
		"pruned history":     {work, "git reset -q --hard main; git clean -qfd; git switch -q --detach; git branch -D work; " + prune},
		"no .git file":       {work, "rm .git c"},
		"no registration":    {work, "dir=$(git rev-parse --git-dir); rm -rf .git c $dir"},
		"nothing left":       {work, "rm -rf .git .gitignore *"},
		"no directory":       {work, "rm -rf $PWD"},
		"no index":           {work, "rm $(git rev-parse --git-path index)"},
		"a split index":      {"git update-index --split-index; " + work, "git stash -qu"},
		"a sparse checkout":  {"mkdir in out; touch in/f out/f; git add .; git commit -qm dirs; git sparse-checkout set --sparse-index in", "echo x >in/f; git commit -qam x"},
		"a hidden edit":      {"git update-index --assume-unchanged a; echo hidden >a", "git update-index --no-assume-unchanged a; git checkout -q a"},
		"an orphan branch":   {"git checkout -q --orphan fresh", "git checkout -qf work; " + prune},
		"a merge":            {conflict + "git merge side || :", "git merge --abort; git branch -D side; " + prune},
		"a rebase":           {conflict + "git rebase side || :", "git rebase --abort; git reset -q --hard main; git branch -D side; " + prune},
		"a merge since":      {conflict + ":", "git merge side || :"},
		"an ignored, forced": {"echo kept >x.log; git add -f x.log", "git reset -q --hard; " + prune},
		"line endings":       {`echo '* text=auto eol=lf' >.gitattributes; printf 'a\r\nb\n' >a; git commit -qam mixed`, "rm a; git checkout -q a"},
		"a lossy filter":     {"git config filter.up.clean 'tr a-z A-Z'; echo 'a filter=up' >.gitattributes; echo quiet >a; git commit -qam up", "rm a; git checkout -q a"},
		"an edit in secret":  {"touch -d 2020-01-01T00:00:00 a", "echo BASE >a; touch -d 2020-01-01T00:00:00 a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, project)
			f.take()
			f.sh(c.before)
			id, want := f.take(), picture(t, f.dir)
			f.sh(c.after)
			f.take()
			f.rewind(id)
			wantPicture(t, "after the rewind", f.dir, want)
		})
	}
}

func TestARewindCanBeUndoneAndRepeated(t *testing.T) {
	f := start(t, project)
	first := f.take()
	f.sh("echo by hand >a; git commit -qam hand; echo new >c")
	edited := picture(t, f.dir)

	req := &executorv1.RewindRequest{Operation: newOp(), CheckpointId: first}
	result := testenv.Must(f.tryRewind(req))(t)
	wantEqual(t, "the changes", describe(result.GetChanges()), "main: modified a, deleted c, HEAD")

	// A crash has lost the operation's result, but not the rewind.
	f.stop()
	check(t, os.RemoveAll(filepath.Join(f.home, "host", "operations")))
	f.open()
	again := testenv.Must(f.tryRewind(req))(t)
	wantEqual(t, "the way back after a repeat", again.GetPreviousCheckpointId(), result.GetPreviousCheckpointId())

	f.sh(prune)
	f.rewind(result.GetPreviousCheckpointId())
	wantPicture(t, "back again", f.dir, edited)
}

func TestEachRewindWithNoIDUndoesOneMoreTurn(t *testing.T) {
	f := start(t, project)
	_, err := f.tryRewind(&executorv1.RewindRequest{})
	wantRefusal(t, err, apierr.NotFound, "recoup task checkpoints task")
	undo := func(turn int32, leaves string) *executorv1.Rewound {
		t.Helper()
		result := f.rewind("")
		wantEqual(t, "the turn", result.GetUndoneTurn(), turn)
		wantEqual(t, "the file", f.sh("cat a"), leaves)
		return result
	}
	f.turn("echo 1 >a")
	f.turn("echo 2 >a")
	f.rewind(undo(2, "1").GetPreviousCheckpointId())
	undo(2, "1")
	f.turn("echo 3 >a")
	f.restart()
	undo(3, "1")
	undo(1, "base")
	_, err = f.tryRewind(&executorv1.RewindRequest{})
	wantRefusal(t, err, apierr.NotFound, "every turn has been undone")
	_, err = f.tryRewind(&executorv1.RewindRequest{CheckpointId: "99"})
	wantRefusal(t, err, apierr.NotFound, `no checkpoint "99"`)
}

func TestIgnoredFilesAreNeitherSavedNorTouched(t *testing.T) {
	f := start(t, project)
	f.sh("echo then >later.txt; echo file >swap")
	id := f.take()
	f.sh("echo private >then.log")
	wantEqual(t, "the checkpoint after an ignored file", f.take(), id)
	wantEqual(t, "the blobs with its content", f.blobsWith("private"), 0)

	f.sh("printf 'later.txt\nmade.txt\n*.tmp\n' >.gitignore; echo now >later.txt; echo made >made.txt; rm swap; mkdir swap; echo in >swap/x.tmp")
	f.rewind(id)
	wantEqual(t, "the files", f.sh("cat .gitignore then.log later.txt made.txt swap/x.tmp"), "*.log\nprivate\nnow\nmade\nin")
	f.wantNote(`"later.txt", "swap"`)
}

func TestALargeFileIsNamedAndLeftAlone(t *testing.T) {
	f := start(t, project)
	f.sh("echo small >grows; dd if=/dev/null of=shrinks bs=1048576 seek=101; mkfifo pipe")
	id := f.take()
	wantEqual(t, "left out", fmt.Sprintf("%s", f.list()[0].GetLeftOut()), "[shrinks]")
	f.sh("echo small >shrinks; dd if=/dev/null of=grows bs=1048576 seek=101; echo edited >a")
	f.rewind(id)
	wantEqual(t, "the files", f.sh("cat a shrinks; test -p pipe; echo $(wc -c <grows)"), "base\nsmall\n105906176")

	f.sh("dd if=/dev/null of=new bs=1048576 seek=101")
	f.rewind(id)
	f.wantNote(`"grows", "new", "shrinks".`)
}

func TestAnUnreadableFileIsNamedAndLeftAlone(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may read every file")
	}
	f := start(t, project)
	f.sh("mkdir shut; echo 1 >shut/f")
	id := f.take()
	f.sh("echo 2 >a; echo 2 >shut/f; chmod 0 a shut")
	f.rewind(id)
	wantEqual(t, "left out", fmt.Sprintf("%s", f.list()[1].GetLeftOut()), "[a shut]")
	wantEqual(t, "the files", f.sh("chmod 700 a shut; cat a shut/f"), "2\n2")
}

func TestARewindWritesThroughNoLink(t *testing.T) {
	f := start(t, "mkdir d; echo base >d/f")
	outside := testenv.Dir(t)
	id, want := f.take(), picture(t, f.dir)
	f.sh("rm -r d; echo outside >" + outside + "/f; ln -s " + outside + " d")
	f.rewind(id)
	wantPicture(t, "after the rewind", f.dir, want)

	f.sh("mv $PWD $PWD.moved; ln -s " + outside + " " + f.dir)
	_, err := f.tryRewind(&executorv1.RewindRequest{CheckpointId: id})
	wantRefusal(t, err, apierr.Conflict, "a link has taken the place")
	wantEqual(t, "what the link leads to", testenv.Sh(t, outside, "ls -A; cat f"), "f\noutside")
}

func TestARewindMovesOnlyTheTasksBranch(t *testing.T) {
	f := start(t, project)
	onWork := f.take()
	f.sh("git switch -qc other; git commit -q --allow-empty -m one")
	onOther, then := f.take(), f.sh("git rev-parse HEAD")
	tip := f.sh("git commit -q --allow-empty -m two; git rev-parse HEAD")

	f.rewind(onOther)
	f.wantNote("HEAD is detached")
	wantEqual(t, "HEAD and the other branch", f.sh("git branch --show-current; git rev-parse HEAD other"), then+"\n"+tip)

	testenv.Sh(t, f.repo, "git switch -q work")
	_, err := f.tryRewind(&executorv1.RewindRequest{CheckpointId: onWork})
	wantRefusal(t, err, apierr.Conflict, "is checked out in "+f.repo)
}

func TestARewindBringsBackABaseThatOnlyADeletedBranchHad(t *testing.T) {
	repository := testenv.Repo(t, project)
	testenv.Sh(t, repository, "git switch -qc feature; echo feature >a; git commit -qam feature")
	f := startOn(t, repository)
	testenv.Sh(t, repository, "git switch -q main")
	id, want := f.take(), picture(t, f.dir)
	f.sh("git reset -q --hard main; git branch -D feature; " + prune)
	f.rewind(id)
	wantPicture(t, "after the rewind", f.dir, want)
}

func TestTheFilesOfSubmodulesAndNestedRepositoriesComeBack(t *testing.T) {
	library := testenv.Repo(t, "echo library >f; echo built >.gitignore")
	f := start(t, project)
	f.sh("git -c protocol.file.allow=always submodule -q add " + library + " sub; echo edited >sub/f; echo private >sub/built")
	f.sh("git init -q nested; echo 'not ignored here' >nested/x.log")
	id := f.take()
	f.sh("rm -r sub nested/x.log")
	f.rewind(id)
	wantEqual(t, "the files", f.sh("cat nested/x.log; ls sub; git -C sub status --porcelain"), "not ignored here\nf\n M f")
}

func TestARewindNeedsItsLeaseAndACheckpointOfThePresent(t *testing.T) {
	f := start(t, project)
	id := f.take()
	f.sh("echo edited >a")
	_, err := f.tryRewind(&executorv1.RewindRequest{CheckpointId: id, LeaseId: "unknown"})
	wantRefusal(t, err, apierr.LeaseLost, "nothing was changed")
	f.sh("echo damage >$(git rev-parse --git-path index)")
	_, err = f.tryRewind(&executorv1.RewindRequest{CheckpointId: id})
	wantRefusal(t, err, apierr.Faulted, "no checkpoint of the present")
	wantEqual(t, "the file", f.sh("cat a"), "edited")
}

// twoWorktrees returns a checkpoint to which both worktrees have far to go.
func twoWorktrees(t *testing.T) (f *fixture, second, id string) {
	f = start(t, project)
	second = f.attach("second", testenv.Repo(t, project))
	id = f.take()
	for _, dir := range []string{f.dir, second} {
		testenv.Sh(t, dir, "echo work >a; git commit -qam work; echo new >c; git add c; rm b")
	}
	return f, second, id
}

func TestARewindThatFailsInOneWorktreeChangesNone(t *testing.T) {
	f, second, id := twoWorktrees(t)
	wantFirst, wantSecond := picture(t, f.dir), picture(t, second)
	testenv.Sh(t, second, "touch $(git rev-parse --git-path refs/heads/work.lock)")
	_, err := f.tryRewind(&executorv1.RewindRequest{CheckpointId: id})
	wantRefusal(t, err, apierr.Faulted, "nothing was changed")
	treetest.Equal(t, "the first", picture(t, f.dir), wantFirst)
	treetest.Equal(t, "the second", picture(t, second), wantSecond)
}

func TestARewindThatWasCutShortIsRolledBackAtTheNextStart(t *testing.T) {
	f, second, id := twoWorktrees(t)
	want := picture(t, f.dir)
	f.operate(func(ctx context.Context, op *operation.Op) {
		s := f.server
		err := s.with(ctx, task, func(w *workspace) error {
			sources, _, _ := s.worktreesOf(task)
			to, goalErr := w.chooseGoal(&executorv1.RewindRequest{CheckpointId: id}, sources)
			r, planErr := s.planRewind(ctx, op, w, sources, to)
			r.Unfinished = true
			return errors.Join(goalErr, planErr, w.updateHistory(func(h *history) { h.Rewind = r }), s.makeParts(ctx, op.Env, r.Parts[:1]))
		})
		wantEqual(t, "the first half", err, nil)
	})
	wantEqual(t, "half-way", f.sh("cat a "+second+"/a"), "base\nwork")
	f.restart()
	wantPicture(t, "after the start", f.dir, want)
}

func TestARemadeWorktreeGoesBackToItsLastCheckpoint(t *testing.T) {
	f, second, _ := twoWorktrees(t)
	remade := &executorv1.RewindRequest{RemadeSourceIds: []string{"main"}}
	f.take()
	want := picture(t, f.dir)
	testenv.Sh(t, f.repo, "rm -r "+f.dir+"; echo later >"+second+"/a")
	f.take()
	testenv.Sh(t, f.repo, "git worktree prune; git worktree add -q -B work "+f.dir+" main; "+prune)

	// A first try takes a checkpoint of the fresh checkout, and fails.
	lock := f.sh("git rev-parse --git-path refs/heads/work.lock")
	f.sh("touch " + lock)
	_, err := f.tryRewind(remade)
	wantRefusal(t, err, apierr.Faulted, "nothing was changed")
	f.sh("rm " + lock)
	remade.Operation = nil
	testenv.Must(f.tryRewind(remade))(t)
	wantPicture(t, "the remade worktree", f.dir, want)
	wantEqual(t, "the other", testenv.Sh(t, second, "cat a"), "later")
}

func TestARemadeWorktreeKeepsCommitsThatAreNewerThanItsCheckpoint(t *testing.T) {
	f := start(t, project)
	remade := func() *executorv1.Rewound {
		return testenv.Must(f.tryRewind(&executorv1.RewindRequest{RemadeSourceIds: []string{"main"}}))(t)
	}
	wantEqual(t, "with no checkpoint", remade().GetCheckpoint(), nil)
	f.take()
	f.sh("echo by hand >a; git commit -qam hand")
	wantEqual(t, "with a newer commit", remade().GetCheckpoint(), nil)
	f.wantNote("recoup task rewind task 1")
	wantEqual(t, "the file", f.sh("cat a"), "by hand")
	f.remove()
	testenv.Must(f.tryRestore())(t)
	wantEqual(t, "what is restored", testenv.Sh(t, f.repo, "git show restored:a"), "by hand")
}
