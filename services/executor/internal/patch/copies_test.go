package patch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

func TestScratchIsACopy(t *testing.T) {
	f := start(t)
	dir := plainDir(t, `mkdir -p node_modules/m ro; echo m >node_modules/m/i; echo 1 >ro/f; chmod 640 ro/f; touch -t 200102030405 ro/f ro
		chmod 555 ro; mkfifo pipe; ln -s ro/f link`)
	t.Cleanup(func() { check(t, os.Chmod(filepath.Join(dir, "ro"), 0o755)) })
	before := treetest.List(t, dir, "pipe")
	scratch := f.scratch(dir)
	wantEqual(t, "path", scratch, filepath.Join(f.home, "patch", "scratch", "s", "project"))
	treetest.Equal(t, "the copy", treetest.List(t, scratch), before)
	wantEqual(t, "old files", testenv.Sh(t, scratch, "find . -mtime +1000"), "./ro\n./ro/f")

	testenv.Sh(t, scratch, "echo 2 >>ro/f; echo 2 >>node_modules/m/i; touch extra; chmod 755 ro")
	treetest.Equal(t, "the original", treetest.List(t, dir, "pipe"), before)
	treetest.Equal(t, "the next copy", treetest.List(t, f.scratch(dir)), before)
	testenv.Sh(t, scratch, "chmod 755 ro")
}

func TestGitInScratchCannotTouchTheOriginal(t *testing.T) {
	f := start(t)
	for name, tc := range map[string]struct{ setup, root, work string }{
		"checkout":        {"git config core.worktree $PWD; git remote add origin $PWD; git tag -am v1 v1", "project", "."},
		"linked worktree": {"git worktree add -q --detach ../linked", "linked", "."},
		"shallow clone":   {"git commit -qm second --allow-empty; git clone -q --depth 1 file://$PWD ../shallow", "shallow", "."},
		"split index":     {"git update-index --split-index", "project", "."},
		"submodule":       {addSubmodule + "git commit -qm sub", "project", "sub"},
		"ignored":         {"echo dep >.git/info/exclude; git worktree add -q dep", "project", "dep"},
		"sha256":          {"git init -q --object-format=sha256 ../new; cd ../new; git commit -qm 1 --allow-empty", "new", "."},
	} {
		t.Run(name, func(t *testing.T) {
			f.t = t
			repo := testenv.Repo(t, "echo 1 >f")
			top := filepath.Dir(repo)
			testenv.Sh(t, repo, tc.setup)
			root := filepath.Join(top, tc.root)
			testenv.Sh(t, filepath.Join(root, tc.work), `echo s >staged; git add staged; git config user.name 'A "B" \C'`)
			before := treetest.List(t, top)

			scratch := f.scratch(root)
			const state = "git --no-optional-locks status --short; git log --oneline; git branch --show-current; git describe --always; git config user.name || :"
			for _, dir := range []string{".", tc.work} {
				wantEqual(t, "git's view", testenv.Sh(t, filepath.Join(scratch, dir), state), testenv.Sh(t, filepath.Join(root, dir), state))
			}
			remotes := testenv.Sh(t, filepath.Join(scratch, tc.work),
				"git commit -qm x; echo 2 >staged; git stash -q; git reset -q --hard HEAD~; git checkout -qb other; git gc -q --prune=now; git remote")
			wantEqual(t, "remotes", remotes, "")
			treetest.Equal(t, "the original", treetest.List(t, top), before)
		})
	}
	f.t = t
}

func TestGitInScratchFindsNoRepositoryAboveIt(t *testing.T) {
	f := startIn(t, filepath.Join(testenv.Repo(t, ""), "state"))
	wantEqual(t, "toplevel", testenv.Sh(t, f.scratch(plainDir(t, "")), "git rev-parse --show-toplevel 2>/dev/null || echo none"), "none")
}

func TestScratchLinks(t *testing.T) {
	f := start(t)
	dir := plainDir(t, `echo live >f; echo outside >../shared; ln -s project ../alias
		ln -s $PWD/f abs; ln -s ../shared out; ln -s ../project/f round; ln -s $(dirname $PWD)/alias/f aliased`)
	scratch := f.scratch(dir)
	wantEqual(t, "an untouched copy", summary(f.capture()), "")
	wantEqual(t, "through the links", testenv.Sh(t, scratch, "echo copy >f; cat abs round aliased out"), "copy\ncopy\ncopy\noutside")

	testenv.Sh(t, scratch, "ln -s $PWD/f new; rm abs out; ln -s $PWD/f abs")
	p := f.capture()
	wantEqual(t, "changes", summary(p), "modified f, added new, deleted out")
	check(t, f.apply(p))
	wantEqual(t, "the new link", testenv.Sh(t, dir, "readlink new"), filepath.Join(dir, "f"))
	_, err := f.revert(p, false)
	check(t, err)
	wantEqual(t, "the deleted link", testenv.Sh(t, dir, "readlink out"), "../shared")
}

func TestRemoveScratch(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "mkdir ../data; echo keep >../data/k")
	scratch := f.scratch(dir)
	testenv.Sh(t, scratch, "mkdir -p ro/deep; ln -s '"+dir+"/../data' ro/link; touch ro/deep/f; chmod 0 ro/deep; chmod 500 ro")
	for range 2 {
		_, err := f.client.RemoveScratch(t.Context(), &executorv1.RemoveScratchRequest{ScratchId: "s"})
		check(t, err)
	}
	f.restart()
	testenv.Eventually(t, "the copy is gone", func() bool {
		return testenv.Sh(t, f.home, "cd patch; find scratch kept baselines trash -mindepth 1 -maxdepth 1") == ""
	})
	wantEqual(t, "what the link led to", testenv.Sh(t, dir, "cat ../data/k"), "keep")
}

func TestIgnoredFilesPastTheLimitAreLeftOut(t *testing.T) {
	f := start(t)
	dir := testenv.Repo(t, `printf 'target/\n.env\n' >.gitignore; echo 1 >.env; mkdir target; touch target/small`)
	sparseFile(t, filepath.Join(dir, "target", "huge"), limits.IgnoredBytes)
	wantEqual(t, "the copy", testenv.Sh(t, f.scratch(dir), "LC_ALL=C ls -A"), ".env\n.git\n.gitignore")
	if len(f.notes) != 1 || !strings.Contains(f.notes[0], `"target"`) {
		t.Errorf("notes are %q, want one that names target", f.notes)
	}
	wantEqual(t, "changes", summary(f.capture()), "")
}

func sparseFile(t *testing.T, path string, size int64) {
	check(t, os.WriteFile(path, nil, 0o644))
	check(t, os.Truncate(path, size))
}
