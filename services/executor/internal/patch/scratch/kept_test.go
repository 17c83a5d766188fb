package scratch

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/store/trash"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// keeperFixture is a keeper in a directory of its own.
type keeperFixture struct {
	*keeper
	t   *testing.T
	top string
}

func newKeeperFixture(t *testing.T, limits KeepLimits) keeperFixture {
	top := testenv.Dir(t)
	bin := testenv.Must(trash.Open(filepath.Join(top, "trash")))(t)
	t.Cleanup(bin.Close)
	k := testenv.Must(openKeeper(filepath.Join(top, "kept"), bin, limits))(t)
	t.Cleanup(k.close)
	return keeperFixture{keeper: k, t: t, top: top}
}

// make makes a copy of a tree, which holds a file with the copy's id for its name.
func (f keeperFixture) make(id, liveRoot string) (root string) {
	root = rootIn(filepath.Join(f.top, id), liveRoot)
	testenv.Must(0, os.MkdirAll(root, 0o700))(f.t)
	testenv.Must(0, os.WriteFile(filepath.Join(root, id), nil, 0o600))(f.t)
	f.remember(id, manifest{liveRoot: liveRoot, origins: map[tree.Stamp]origin{{Inode: 1}: {}}})
	return root
}

func (f keeperFixture) remove(id string) {
	testenv.Must(0, f.keepOrDiscard(id, filepath.Join(f.top, id)))(f.t)
}

func (f keeperFixture) use(id, liveRoot string) {
	f.make(id, liveRoot)
	f.remove(id)
}

func (f keeperFixture) keptIDs() (ids []string) {
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(f.dir, "*", "*", "*")))(f.t) {
		ids = append(ids, filepath.Base(file))
	}
	slices.Sort(ids)
	return ids
}

func (f keeperFixture) wantKept(when string, want ...string) {
	f.t.Helper()
	if got := f.keptIDs(); !slices.Equal(got, want) {
		f.t.Errorf("%s, %q are kept, want %q", when, got, want)
	}
}

func TestTheLastCopyOfEachOfTheLastTreesIsKept(t *testing.T) {
	f := newKeeperFixture(t, KeepLimits{Copies: 2, Age: time.Hour})
	f.use("a1", "/a")
	f.use("b1", "/b")
	f.use("a2", "/a")
	f.wantKept("after a second copy of a tree", "a2", "b1")
	f.use("c1", "/c")
	f.wantKept("after a third tree", "a2", "c1")

	claimed := f.claim("/a")
	if claimed == nil || f.claim("/a") != nil {
		t.Fatal("a copy must go to the first who claims it, and to no other")
	}
	f.discard(claimed)
	f.wantKept("after a claim", "c1")
	f.close()
	f.wantKept("after a stop")
}

func TestACopyOfACopyGoesWithIt(t *testing.T) {
	f := newKeeperFixture(t, KeepLimits{Copies: 2, Age: time.Hour})
	f.use("inner", f.make("outer", "/a"))
	f.remove("outer")
	f.wantKept("in the end", "outer")
}

func TestAKeptCopyGoesWhenItIsOld(t *testing.T) {
	f := newKeeperFixture(t, KeepLimits{Copies: 2, Age: time.Millisecond})
	f.use("a1", "/a")
	testenv.Eventually(t, "the copy is gone", func() bool { return len(f.keptIDs()) == 0 })
	if f.claim("/a") != nil {
		t.Error("a copy that is gone can be claimed")
	}
}

func TestNoCopyIsKeptOnADiskWithLittleRoom(t *testing.T) {
	f := newKeeperFixture(t, KeepLimits{Copies: 2, Age: time.Hour, FreeBytes: math.MaxUint64})
	f.use("a1", "/a")
	f.wantKept("with little room")
	if _, err := os.Stat(filepath.Join(f.top, "a1")); err == nil {
		t.Error("the copy is still in its place")
	}
}
