package patch

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

// age makes all of the server's state so much older, and restarts it.
func (f *fixture) age(by time.Duration) {
	f.stop()
	check(f.t, filepath.Walk(filepath.Join(f.home, "patch"), func(p string, info fs.FileInfo, err error) error {
		check(f.t, err)
		return os.Chtimes(p, time.Time{}, info.ModTime().Add(-by))
	}))
	f.open()
}

func TestRetention(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f; echo shared >g")
	old, p := f.snapshot(dir), f.fix(dir, "echo 2 >f")
	check(t, f.apply(p))
	testenv.Sh(t, dir, "echo 3 >f")
	reverted, err := f.revert(p, true)
	check(t, err)
	count := func(store string) string { return testenv.Sh(t, f.home, "ls patch/"+store+" | grep -c . || :") }

	f.age(day)
	wantEqual(t, "copies after a day", count("scratch"), "1")
	f.age(12 * day)
	wantEqual(t, "copies after 13 days", count("scratch"), "0")
	wantEqual(t, "patches after 13 days", count("patches"), "1")
	young := f.snapshot(dir)

	f.age(2 * day)
	_, err = f.tryRestore(newOp(), old.GetId())
	wantRefusal(t, err, apierr.NotFound, "14 days")
	wantRefusal(t, f.apply(p), apierr.NotFound, "14 days")
	if gone, err := f.revert(p, false); err != nil || !gone.GetUnknown() || reverted.GetUnknown() {
		t.Errorf("a revert gave %v at first, and %v (%v) once the record was dropped", reverted, gone, err)
	}
	wantEqual(t, "journals", count("journal"), "0")
	wantEqual(t, "blobs", count("blobs/v2"), "2")
	wantEqual(t, "the kept original", testenv.Sh(t, reverted.GetOriginals(), "cat f"), "1")
	testenv.Sh(t, dir, "rm f g")
	f.restore(young)
	wantEqual(t, "the young snapshot", testenv.Sh(t, dir, "cat f g"), "3\nshared")
}

func TestSweepSparesWhatMayBeNeeded(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	snap := f.snapshot(dir)
	later := time.Now().Add(2 * recordLife)

	end, err := f.server.begin(t.Context(), "snapshot_id", "in-flight")
	check(t, err)
	check(t, f.server.store.Sweep(t.Context(), later))
	end()
	f.restore(snap)

	testenv.Sh(t, f.home, "echo garbage >patch/snapshots/unreadable")
	if err := f.server.store.Sweep(t.Context(), later); err == nil {
		t.Error("the sweep did not report the record that it cannot read")
	}
	wantEqual(t, "blobs", testenv.Sh(t, f.home, "cat patch/blobs/v2/* | gzip -d"), "1")
}

func TestTheSnapshotsOfARemovedWorktreeGoWithTheirBlobs(t *testing.T) {
	f := start(t)
	removed, other := plainDir(t, "echo 1 >f"), plainDir(t, "echo 2 >f")
	gone, kept := f.snapshot(removed), f.snapshot(other)
	check(t, f.server.DropSnapshots([]layout.Source{{Root: removed}}))
	check(t, f.server.store.Sweep(t.Context(), time.Now()))

	wantEqual(t, "blobs", testenv.Sh(t, f.home, "cat patch/blobs/v2/* | gzip -d"), "2")
	_, err := f.tryRestore(newOp(), gone.GetId())
	wantRefusal(t, err, apierr.NotFound, "no snapshot")
	f.restore(kept)
}
