package patch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

const addSubmodule = `
git init -q ../lib; (cd ../lib; echo lib >l; git add l; git commit -qm l)
git -c protocol.file.allow=always submodule -q add ../lib sub
`

func TestRestore(t *testing.T) {
	f := start(t)
	for _, tc := range []struct {
		name string
		// With nothing committed, the tree is a plain directory.
		committed, loose, damage string
		saved                    int32
	}{
		{
			name:      "line endings and modes",
			committed: `echo '* text=auto' >.gitattributes; echo 1 >m.txt`,
			loose:     `printf 'a\r\nb\n' >m.txt; chmod 600 m.txt; mkdir -m 700 d; printf 'k\r\n' >d/key; chmod 400 d/key`,
			damage:    `rm -rf m.txt d`, saved: 2,
		},
		{
			name:      "clean files come from git as they were checked out",
			committed: `echo '*.bat eol=crlf' >.gitattributes; printf 'a\r\n' >r.bat; echo s >s; chmod 600 s; mkdir d; echo x >d/x; chmod +x d/x; ln -s s l`,
			damage:    `rm -r d l .gitattributes; echo 2 >r.bat; echo 2 >s; echo new >new; git add -A; git commit -qm later`,
		},
		{
			name:      "deleted, renamed and swapped",
			committed: `echo 1 >gone; echo 2 >old; mkdir d; echo 3 >d/f; echo 4 >f`,
			loose:     `rm gone; git mv old new; rm -r d f; ln -s new d; mkdir f; echo 5 >f/g`,
			damage:    `git reset -q --hard`, saved: 3,
		},
		{
			name:      "changes that status hides",
			committed: `echo 1 >a; echo 1 >b`,
			loose:     `git update-index --assume-unchanged a; git update-index --skip-worktree b; echo mine >a; echo mine >b`,
			damage:    `rm a b`, saved: 2,
		},
		{
			name:      "a merge in conflict",
			committed: `echo 1 >'a b'`,
			loose:     `git checkout -qb x; echo x >'a b'; git commit -qam x; git checkout -q main; echo m >'a b'; git commit -qam m; ! git merge x`,
			damage:    `git merge --abort`, saved: 1,
		},
		{
			name:      "nested repositories, deleted whole",
			committed: `echo 1 >f`,
			loose:     `git init -q unborn; echo x >unborn/x; git init -q inner; cd inner; echo y >y; git add y; git commit -qm y`,
			damage:    `rm -rf unborn inner`, saved: 2,
		},
		{
			name:      "a submodule",
			committed: addSubmodule,
			loose:     `echo u >sub/u`,
			damage:    `rm -rf sub`, saved: 1,
		},
		{
			name:   "a plain directory that holds a repository",
			loose:  `echo 1 >"$(printf 'caf\351')"; mkfifo pipe; mkdir node_modules; echo m >node_modules/m; git init -q r; cd r; echo 1 >c; git add c; git commit -qm c`,
			damage: `rm caf* r/c; mkdir -p n/e; echo w >n/e/w`, saved: 1,
		},
		{name: "many files", loose: `for i in $(seq 100); do echo $i >$i; done`, damage: `rm *`, saved: 100},
		{name: "an unborn branch", loose: `git init -q; echo 1 >a; git add a; echo 2 >b`, damage: `rm a b`, saved: 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f.t = t
			dir := plainDir(t, "")
			if tc.committed != "" {
				dir = testenv.Repo(t, tc.committed)
			}
			testenv.Sh(t, dir, tc.loose)
			then, withGit := treetest.List(t, dir, ".git"), treetest.List(t, dir)
			snap := f.snapshot(dir)
			wantEqual(t, "saved files", snap.GetSavedFiles(), tc.saved)
			treetest.Equal(t, "after the snapshot", treetest.List(t, dir), withGit)

			testenv.Sh(t, dir, tc.damage)
			damaged := treetest.List(t, dir, ".git")
			const gitState = `find .git -type f -exec cksum {} + 2>/dev/null | sort`
			gitBefore := testenv.Sh(t, dir, gitState)
			present := f.restore(snap)
			treetest.Equal(t, "after the restore", treetest.List(t, dir, ".git"), then)
			wantEqual(t, ".git", testenv.Sh(t, dir, gitState), gitBefore)

			f.restore(present)
			treetest.Equal(t, "after restoring the present", treetest.List(t, dir, ".git"), damaged)
		})
	}
	f.t = t
}

func TestRestoreSparesWhatWasOrIsIgnored(t *testing.T) {
	f := start(t)
	dir := testenv.Repo(t, "echo data/ >.gitignore")
	testenv.Sh(t, dir, "echo then.env >>.gitignore; echo 1 >then.env; mkdir data; echo 1 >data/db")
	snap := f.snapshot(dir)
	testenv.Sh(t, dir, "echo now.env >.gitignore; echo 2 >data/db; mkdir new; echo 3 >new/now.env; echo 4 >new/notes")
	f.restore(snap)
	wantEqual(t, "what is left", testenv.Sh(t, dir, "cat .gitignore then.env data/db new/*"), "data/\nthen.env\n1\n2\n3")
}

func TestRestoreNeedsTheWorkspace(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	snap := f.snapshot(dir)
	testenv.Sh(t, dir, "echo 2 >f")
	thaw := f.freeze("other", filepath.Join(dir, "f"))
	_, err := f.tryRestore(newOp(), snap.GetId())
	wantRefusal(t, err, apierr.WorkspaceBusy, "other")
	wantEqual(t, "f", testenv.Sh(t, dir, "cat f"), "2")
	thaw()
	f.restore(snap)
	wantEqual(t, "leases", len(f.server.leases.List()), 0)
}

func TestRestoreRepeatedAfterACrash(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	snap := f.snapshot(dir)
	testenv.Sh(t, dir, "echo 2 >f")
	op := newOp()
	first, err := f.tryRestore(op, snap.GetId())
	check(t, err)

	// A crash just after the apply leaves the lease, and no record of the result.
	f.freeze(first.GetId(), dir)
	check(t, os.RemoveAll(filepath.Join(f.home, "host", "operations")))
	f.restart()
	wantEqual(t, "leases", len(f.server.leases.List()), 0)
	again, err := f.tryRestore(op, snap.GetId())
	check(t, err)
	f.restore(again)
	wantEqual(t, "f", testenv.Sh(t, dir, "cat f"), "2")
}

func TestRestoreWithoutItsCommitChangesNothing(t *testing.T) {
	f := start(t)
	dir := testenv.Repo(t, "echo 1 >f")
	snap := f.snapshot(dir)
	testenv.Sh(t, dir, "rm -rf .git; echo 2 >f")
	_, err := f.tryRestore(newOp(), snap.GetId())
	wantRefusal(t, err, apierr.NotFound, "needs commit")
	wantEqual(t, "f", testenv.Sh(t, dir, "cat f"), "2")
}

func TestSnapshotRoot(t *testing.T) {
	f := start(t)
	repo := testenv.Repo(t, "mkdir src out; echo 1 >src/f; echo out/ >.gitignore")
	testenv.Sh(t, repo, "git worktree add -q ../linked; ln -s project ../alias; mkdir -p ../stale/d; echo 'gitdir: gone' >../stale/.git")
	for dir, want := range map[string]string{
		"project/src": "project",
		"project/out": "project/out",
		"alias/src":   "project",
		"linked/src":  "linked",
		"stale/d":     "stale/d",
		"stale":       "stale",
	} {
		top := filepath.Dir(repo)
		wantEqual(t, dir, f.snapshot(filepath.Join(top, dir)).GetRoot(), filepath.Join(top, want))
	}
}

func TestSnapshotRefusals(t *testing.T) {
	f := start(t)
	dir := testenv.Repo(t, "echo 1 >f")
	_, err := f.trySnapshot("../x", dir)
	wantRefusal(t, err, apierr.InvalidArgument, "snapshot_id")
	_, err = f.trySnapshot("x", "relative")
	wantRefusal(t, err, apierr.InvalidArgument, "absolute")
	_, err = f.trySnapshot("x", filepath.Join(dir, "nothing"))
	wantRefusal(t, err, apierr.NotFound, "nothing")
	_, err = f.trySnapshot(f.snapshot(plainDir(t, "")).GetId(), dir)
	wantRefusal(t, err, apierr.InvalidArgument, "another id")

	testenv.Sh(t, dir, "echo garbage >.git/index")
	_, err = f.trySnapshot("x", dir)
	wantEqual(t, "category", apierr.FaultOf(err).GetCategory(), apierr.RepositoryUnusable)
	_, err = f.tryRestore(newOp(), "x")
	wantRefusal(t, err, apierr.NotFound, "no snapshot x")
}

func TestStateInsideTheTreeIsLeftOut(t *testing.T) {
	dir := testenv.Repo(t, "echo 1 >f")
	f := startIn(t, filepath.Join(dir, "var", "state"))
	testenv.Sh(t, dir, "echo 2 >f; git worktree add -q var/state/task")
	snap := f.snapshot(dir)
	wantEqual(t, "saved files", snap.GetSavedFiles(), 1)
	wantEqual(t, "the copy's var", testenv.Sh(t, f.scratch(dir), "ls -A var"), "")
	f.restore(snap)

	task := filepath.Join(f.home, "task")
	wantEqual(t, "a patch to a task", summary(f.fix(task, "echo 3 >f")), "modified f")
}
