package layout

import (
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

func TestLocate(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, `mkdir -p task/app/.git task/app/src docs private; ln -s ../docs task/docs
		cd task/app; ln -s ../../private out; ln -s .git hidden; ln -s ../../private/new dangling`)
	l := Layout{Directory: dir + "/task/app", Sources: []Source{{Root: dir + "/task/app"}, {Root: dir + "/docs"}}}
	for _, test := range []struct {
		// place is empty for a path that may not even be read.
		path, place string
		writable    bool
	}{
		{"src/new/f", "task/app/src/new/f", true},
		{dir + "/task/app/f", "task/app/f", true},
		{"../docs/f", "docs/f", true},
		{".", "task/app", false},
		{".git/config", "task/app/.git/config", false},
		{"src/.GIT/config", "task/app/src/.GIT/config", false},
		{"hidden/config", "task/app/.git/config", false},
		{path: ".."},
		{path: "../../private/f"},
		{path: "out/f"},
		{path: "out/../f"},
		{path: "dangling"},
		{path: "~/f"},
	} {
		root, rel, readable := l.Locate(test.path, false)
		_, _, writable := l.Locate(test.path, true)
		if readable != (test.place != "") || writable != test.writable {
			t.Errorf("%s is readable: %v, and writable: %v", test.path, readable, writable)
		}
		if got := filepath.Join(root, rel); readable && got != filepath.Join(dir, test.place) {
			t.Errorf("%s leads to %s, want %s", test.path, got, test.place)
		}
	}
}

func TestOnlyALayoutThatIsOnDiskIsAdopted(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir real; ln -s real link; ln -s loop loop")
	table := testenv.Must(Open(t.TempDir()))(t)
	adopt := func(source string) error {
		return table.Adopt("task", &executorv1.Layout{Directory: dir, Sources: []*executorv1.SourceRoot{{Path: dir + source}}})
	}
	if err := adopt("/link"); err != nil {
		t.Fatal(err)
	}
	if err := adopt("/gone"); apierr.FaultOf(err).GetCategory() != apierr.SourceMissing {
		t.Errorf("a missing source gave %v", err)
	}
	if err := adopt("/loop"); err == nil || apierr.FaultOf(err).GetCategory() == apierr.SourceMissing {
		t.Errorf("a source that cannot be read gave %v", err)
	}
	if l := testenv.Must(table.Find("task"))(t); l.Sources[0].Root != dir+"/real" {
		t.Errorf("after two refusals the layout is %+v", l)
	}
	if err := table.Adopt("task", nil); err != nil {
		t.Fatal(err)
	}
	if _, err := table.Find("task"); !apierr.Is(err, apierr.NotFound) {
		t.Errorf("a forgotten layout gave %v", err)
	}
}
