package sealed

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

func in(dir string) func() (string, error) { return func() (string, error) { return dir, nil } }

func TestValuesNeedTheKeyAndNamesDoNot(t *testing.T) {
	dir, keys := t.TempDir(), t.TempDir()
	store := New(dir, in(keys))
	testenv.Must(0, store.Save("task", Record{Names: []string{"TOKEN"}, Values: []byte("hunter2")}))(t)
	if got := New(dir, in(keys)).Load("task"); string(got.Values) != "hunter2" {
		t.Errorf("after a restart it has %q", got)
	}
	stored := string(testenv.Must(os.ReadFile(store.path("task")))(t))
	if strings.Contains(stored, "hunter2") || strings.Contains(stored, "aHVudGVyM") {
		t.Errorf("the file holds %s", stored)
	}
	if got := New(dir, in(t.TempDir())).Load("task"); got.Values != nil || !slices.Equal(got.Names, []string{"TOKEN"}) {
		t.Errorf("under another key it has %q", got)
	}
	testenv.Must(0, os.Rename(store.path("task"), store.path("other")))(t)
	if got := store.Load("other"); got.Values != nil {
		t.Errorf("under another id it has %q", got)
	}
}

func TestAFailedSaveLeavesNoOutdatedValues(t *testing.T) {
	dir, keys := t.TempDir(), t.TempDir()
	testenv.Must(0, New(dir, in(keys)).Save("task", Record{Values: []byte("old")}))(t)
	err := New(dir, in(keys+"/gone")).Save("task", Record{Values: []byte("new")})
	if got := New(dir, in(keys)).Load("task"); err == nil || got.Values != nil {
		t.Errorf("the save gave %v, and left %q", err, got)
	}
}

func TestPruningSparesWhatIsInUse(t *testing.T) {
	store, later := New(t.TempDir(), in(t.TempDir())), time.Now().Add(time.Hour)
	for _, id := range []string{"used", "unused"} {
		testenv.Must(0, store.Save(id, Record{Names: []string{id}}))(t)
	}
	store.Touch("used", later.Add(time.Minute))
	store.Prune(later)
	if used, unused := store.Load("used"), store.Load("unused"); used.Names == nil || unused.Names != nil {
		t.Errorf("it keeps %q and %q", used, unused)
	}
}
