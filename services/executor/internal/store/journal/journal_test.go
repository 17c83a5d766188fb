package journal

import (
	"crypto/sha256"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

// The two trees differ in every way that a writer has a step for.
const (
	oldTree = `echo 1 >edit; echo 1 >gone; echo 1 >to-dir; mkdir to-link mode; echo 1 >to-link/f; chmod 555 to-link`
	newTree = `echo 2 >edit; chmod 600 edit; mkdir -p to-dir/d; echo 2 >to-dir/d/f; chmod 555 to-dir/d; ln -s mode to-link; mkdir -m 700 mode`
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fixture struct {
	*Journal
	t             *testing.T
	state, live   string
	changes       []tree.Change
	before, after treetest.Listing
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, state: testenv.Dir(t), live: testenv.Dir(t)}
	f.reopen()
	fixed := testenv.Dir(t)
	testenv.Sh(t, f.live, oldTree)
	testenv.Sh(t, fixed, newTree)
	t.Cleanup(func() {
		for _, dir := range []string{f.live + "/to-link", f.live + "/to-dir/d", fixed + "/to-dir/d"} {
			_ = os.Chmod(dir, 0o700) // Only one of the first two is there.
		}
	})
	f.before, f.after = treetest.List(t, f.live), treetest.List(t, fixed)
	both := maps.Clone(f.before)
	maps.Copy(both, f.after)
	for p := range both {
		f.changes = append(f.changes, tree.Change{Path: p, Before: f.store(f.live, p), After: f.store(fixed, p)})
	}
	return f
}

func (f *fixture) store(dir, p string) (e tree.Entry) {
	root, err := tree.Open(dir)
	check(f.t, err)
	defer root.Close()
	check(f.t, f.blobs.Add(func(put blob.Consumer) (err error) {
		e, err = root.Read(p, put)
		return err
	}))
	return e
}

func (f *fixture) reopen() {
	blobs, err := blob.Open(filepath.Join(f.state, "blobs"))
	check(f.t, err)
	f.Journal, err = Open(f.state, blobs)
	check(f.t, err)
}

func (f *fixture) apply() error { return f.Apply("p", f.live, f.changes) }

func (f *fixture) revert() error {
	_, err := f.Revert("p", false)
	return err
}

func (f *fixture) want(when string, want treetest.Listing) {
	f.t.Helper()
	treetest.Equal(f.t, when, treetest.List(f.t, f.live), want)
}

// failAt makes the nth write fail, and returns the name of its step.
func (f *fixture) failAt(n int, do func() error) (step string, err error) {
	f.fault = func(name string) error {
		if n--; n != 0 {
			return nil
		}
		step = name
		return syscall.ENOSPC
	}
	defer f.reopen()
	err = do()
	return step, err
}

// dieAt stops for good just before the nth write, as a killed process does, and
// returns the name of its step. It returns "" if there were fewer writes.
func (f *fixture) dieAt(n int, do func() error) (step string) {
	f.fault = func(name string) error {
		if n--; n == 0 {
			step = name
			runtime.Goexit()
		}
		return nil
	}
	var err error
	var process sync.WaitGroup
	process.Go(func() { err = do() })
	process.Wait()
	check(f.t, err)
	f.reopen()
	return step
}

func TestFailureAtEachStepChangesNothing(t *testing.T) {
	f := newFixture(t)
	for _, phase := range []struct {
		do       func() error
		from, to treetest.Listing
	}{{f.apply, f.before, f.after}, {f.revert, f.after, f.before}} {
		for n := 1; ; n++ {
			step, err := f.failAt(n, phase.do)
			if step == "" {
				check(t, err)
				f.want("with no failure", phase.to)
				break
			}
			if apierr.FaultOf(err).GetCategory() != apierr.DiskFull {
				t.Fatalf("failing to %s gave %v, want a full disk", step, err)
			}
			f.want("after failing to "+step, phase.from)
		}
	}
}

func TestApplyKilledAtEachStepIsRolledBack(t *testing.T) {
	f := newFixture(t)
	for n := 1; ; n++ {
		step := f.dieAt(n, f.apply)
		if step == "" {
			break
		}
		// Recovery is killed too, a little further on each time, until it gets through.
		for m, died := 1, true; died; m++ {
			died = f.dieAt(m, f.Recover) != ""
		}
		f.want("after dying before "+step, f.before)
		if skipped, err := f.Revert("p", true); err != nil || len(skipped.Paths) > 0 {
			t.Fatalf("after dying before %s, a revert gave %v, %v", step, skipped, err)
		}
	}
	check(t, f.Recover())
	f.want("after an apply that got through", f.after)
}

func TestRevertKilledAtEachStepIsFinished(t *testing.T) {
	// The first step saves the intent, and before that no revert has begun.
	for n, step := 2, "none"; step != ""; n++ {
		f := newFixture(t)
		check(t, f.apply())
		step = f.dieAt(n, f.revert)
		check(t, f.Recover())
		f.want("after dying before "+step, f.before)
		if err := f.apply(); !apierr.Is(err, apierr.WrongState) {
			t.Fatalf("after dying before %s, applying again gave %v", step, err)
		}
	}
}

func TestEditInTheMiddleOfAnApplyIsKept(t *testing.T) {
	f := newFixture(t)
	f.fault = func(step string) error {
		if step == "replace edit" {
			return os.WriteFile(filepath.Join(f.live, "edit"), []byte("mine"), 0o644)
		}
		return nil
	}
	if err := f.apply(); !apierr.Is(err, apierr.Conflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
	f.before["edit"] = `-rw-r--r-- "mine"`
	f.want("after the conflict", f.before)
}

func TestEditAfterACrashIsKept(t *testing.T) {
	f := newFixture(t)
	f.fault = func(string) error {
		if data, _ := os.ReadFile(filepath.Join(f.live, "edit")); string(data) == "2\n" {
			return errors.New("the disk is gone")
		}
		return nil
	}
	if err := f.apply(); err == nil || !strings.Contains(err.Error(), "rolling back failed") {
		t.Fatalf("got %v, want a failed rollback", err)
	}
	f.reopen()
	inUse, err := f.Sweep(time.Now().Add(time.Hour))
	if err != nil || !slices.Contains(inUse, sha256.Sum256([]byte("1\n"))) {
		t.Fatalf("the sweep let go of an unfinished apply: %v", err)
	}

	testenv.Sh(t, f.live, "printf mine >edit")
	skipped, err := f.Revert("p", true)
	check(t, err)
	f.before["edit"] = `-rw------- "mine"`
	f.want("after the rollback", f.before)
	treetest.Equal(t, "originals", treetest.List(t, skipped.Originals), treetest.Listing{"edit": `-rw-r--r-- "1\n"`})
}

func TestDamagedBlobIsNeverWritten(t *testing.T) {
	f := newFixture(t)
	testenv.Sh(t, f.state, "for blob in blobs/v2/*; do echo x >$blob; done")
	if err := f.apply(); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Fatalf("got %v, want word of the damage", err)
	}
	f.want("after the failure", f.before)
}

func TestPathsThatNoPatchMayWrite(t *testing.T) {
	f := newFixture(t)
	for _, p := range []string{".git", "mode/.git", ".GIT/config", "../out", "/abs", "mode/../edit", ".", ""} {
		err := f.Apply("p", f.live, []tree.Change{{Path: p, After: tree.Entry{Kind: tree.Dir, Mode: 0o755}}})
		if !apierr.Is(err, apierr.InvalidArgument) {
			t.Errorf("%q gave %v, want a refusal", p, err)
		}
	}
	f.want("after the refusals", f.before)
}

func TestRecoveryWaitsForAMissingTree(t *testing.T) {
	f := newFixture(t)
	check(t, f.apply())
	f.dieAt(2, f.revert)
	check(t, os.Rename(f.live, f.live+".away"))
	if err := f.Recover(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want word of the missing tree", err)
	}
	check(t, os.Rename(f.live+".away", f.live))
	check(t, f.Recover())
	f.want("once the tree is back", f.before)
}

// A hard link gives one file two names, as a disk that ignores letter case does.
func TestARenameToAnotherLetterCaseIsNotCalledAConflict(t *testing.T) {
	live := testenv.Dir(t)
	testenv.Sh(t, live, "echo 1 >readme; ln readme README")
	root := testenv.Must(tree.Open(live))(t)
	defer root.Close()
	file := testenv.Must(root.Look("readme"))(t)
	_, err := prepare(root, []tree.Change{{Path: "readme", Before: file}, {Path: "README", After: file}})
	if err == nil || !strings.Contains(err.Error(), `"readme" is to become "README"`) {
		t.Errorf("got %v", err)
	}
}
