package patch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

func TestAPatchIsAppliedOnce(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	p := f.fix(dir, "echo 2 >f")
	revert := func(p *commonv1.Patch, want string) {
		t.Helper()
		_, err := f.revert(p, false)
		check(t, err)
		wantEqual(t, "f after a revert", testenv.Sh(t, dir, "cat f"), want)
	}
	revert(&commonv1.Patch{Id: "unknown"}, "1")
	revert(p, "1")

	check(t, f.apply(p))
	f.restart()
	testenv.Sh(t, dir, "echo 1 >f")
	check(t, f.applyUnder("ended", p))
	wantEqual(t, "f after a second apply", testenv.Sh(t, dir, "cat f; echo 2 >f"), "1")

	revert(p, "1")
	wantRefusal(t, f.apply(p), apierr.WrongState, "reverted")
	testenv.Sh(t, dir, "echo 2 >f")
	revert(p, "2")
}

func TestApplyNeedsALeaseOnEveryFile(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	before := treetest.List(t, dir)
	p := f.fix(dir, "echo 2 >f; mkdir -p a/b stray; echo 2 >a/b/g")
	wantRefusal(t, f.applyUnder("none", p), apierr.LeaseLost, "the lock on the workspace")
	wantRefusal(t, f.applyUnder("none", &commonv1.Patch{Id: "unknown"}), apierr.NotFound, "no patch")
	thaw := f.freeze("part", filepath.Join(dir, "a", "b"))
	wantRefusal(t, f.applyUnder("part", p), apierr.InvalidArgument, `"f"`)
	treetest.Equal(t, "after the refusals", treetest.List(t, dir), before)
	thaw()

	f.freeze("both", filepath.Join(dir, "a", "b"), filepath.Join(dir, "f"))
	check(t, f.applyUnder("both", p))
	wantEqual(t, "the tree", testenv.Sh(t, dir, "ls; cat f a/b/g"), "a\nf\n2\n2")
}

func TestApplyNeverOverwritesTheUser(t *testing.T) {
	f := start(t)
	for _, tc := range []struct{ user, mention string }{
		{"echo 3 >f", `"f"`},
		{"echo 2 >f", `"f"`},
		{"chmod 600 f", `"f"`},
		{"rm f; mkfifo f", `"f"`},
		{"echo 3 >gone; echo 3 >d/new", `"d/new", "gone"`},
		{"rmdir d", `"d/new"`},
		{"echo 3 >swap/mine", `"swap"`},
		{"mv d e; ln -s e d", `behind the link "d"`},
	} {
		dir := plainDir(t, "echo 1 >f; echo 1 >gone; mkdir d swap")
		p := f.fix(dir, "echo 2 >f; rm gone; echo 2 >d/new; rmdir swap; echo 2 >swap")
		testenv.Sh(t, dir, tc.user)
		before := treetest.List(t, dir)
		wantRefusal(t, f.apply(p), apierr.Conflict, tc.mention)
		treetest.Equal(t, "after "+tc.user, treetest.List(t, dir), before)
	}
}

func TestCaptureSeesALinkInTheLiveTree(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "mkdir d")
	testenv.Sh(t, f.scratch(dir), "touch d/new")
	testenv.Sh(t, dir, "mv d e; ln -s e d")
	wantEqual(t, "changes", summary(f.capture()), "added d/new +link")
}

func TestDirectoriesThatHoldOtherFilesStay(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "mkdir -p old/__pycache__; touch old/f old/__pycache__/c")
	p := f.fix(dir, "rm -r old; mkdir new; touch new/f")
	check(t, f.apply(p))
	testenv.Sh(t, dir, "touch new/by-the-gate")
	_, err := f.revert(p, false)
	check(t, err)
	wantEqual(t, "files", testenv.Sh(t, dir, "find . -type f | LC_ALL=C sort"), "./new/by-the-gate\n./old/__pycache__/c\n./old/f")
}

func TestRevertWithConflicts(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "mkdir d; echo 1 >d/edited; echo 1 >plain; echo 1 >deleted")
	p := f.fix(dir, "echo 2 >d/edited; echo 2 >plain; rm deleted; echo 2 >added")
	check(t, f.apply(p))
	testenv.Sh(t, dir, "echo mine | tee d/edited deleted added")
	before := treetest.List(t, dir)
	_, err := f.revert(p, false)
	wantRefusal(t, err, apierr.Conflict, `"added", "d/edited", "deleted"`)
	treetest.Equal(t, "after the refusal", treetest.List(t, dir), before)

	for range 2 {
		resp, err := f.revert(p, true)
		check(t, err)
		wantEqual(t, "conflicts", fmt.Sprintf("%s", resp.GetConflicts()), "[added d/edited deleted]")
		wantEqual(t, "the tree", testenv.Sh(t, dir, "cat plain d/edited deleted added"), "1\nmine\nmine\nmine")
		wantEqual(t, "originals", testenv.Sh(t, resp.GetOriginals(), "grep -r . | LC_ALL=C sort"), "d/edited:1\ndeleted:1")
		f.restart()
	}
}

func TestRevertWhenTheTreeIsGone(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	p := f.fix(dir, "echo 2 >f")
	check(t, f.apply(p))
	check(t, os.RemoveAll(dir))
	resp, err := f.revert(p, true)
	check(t, err)
	wantEqual(t, "the original", testenv.Sh(t, resp.GetOriginals(), "cat f"), "1")
}

func TestApplyKeepsOwners(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, who alone can give files away")
	}
	f := start(t)
	dir := plainDir(t, "echo 1 >f; echo 1 >gone; chown 1:2 .; chown 3:4 f; chown 5:6 gone; chmod 4755 f")
	p := f.fix(dir, "echo 2 >f; rm gone; mkdir d; ln -s ../f d/l")
	check(t, f.apply(p))
	wantEqual(t, "after apply", testenv.Sh(t, dir, "find f -user 3 -group 4 -perm 4755; find d -user 1 -group 2"), "f\nd\nd/l")
	_, err := f.revert(p, false)
	check(t, err)
	wantEqual(t, "after revert", testenv.Sh(t, dir, "find gone -user 5 -group 6"), "gone")
}

func TestEachVersionOfAFileHasItsOwnSecond(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo a-b >f")
	second := func() int64 {
		info, err := os.Stat(filepath.Join(dir, "f"))
		check(t, err)
		return info.ModTime().Unix()
	}
	made, p := second(), f.fix(dir, "echo a+b >f")
	check(t, f.apply(p))
	applied := second()
	_, err := f.revert(p, false)
	check(t, err)
	if reverted := second(); made >= applied || applied >= reverted {
		t.Errorf("the times are %d, %d and %d, so a cache would miss a change", made, applied, reverted)
	}
}

func TestACheckpointComesBeforeEachChangeAndMayFail(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	snap, p := f.snapshot(dir), f.fix(dir, "echo 2 >f")
	var seen []string
	f.beforeFix = func(root string) error {
		seen = append(seen, testenv.Sh(t, root, "cat f"))
		return errors.New("the disk is full")
	}
	check(t, f.apply(p))
	_, err := f.revert(p, false)
	check(t, err)
	testenv.Sh(t, dir, "echo 3 >f")
	f.restore(snap)
	wantEqual(t, "what the checkpoints saw", strings.Join(seen, " "), "1 2 3")
}
