package patch

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/tree"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

// stampsIn returns the stamp of each file in a tree. A file that was not copied again keeps its stamp.
func stampsIn(t treetest.T, dir string) map[string]tree.Stamp {
	stamps := map[string]tree.Stamp{}
	check(t, filepath.Walk(dir, func(p string, info fs.FileInfo, err error) error {
		if err == nil && info.Name() == ".git" {
			return filepath.SkipDir
		} else if err == nil && info.Mode().IsRegular() {
			stamps[p[len(dir)+1:]] = tree.StampOf(info)
		}
		return err
	}))
	return stamps
}

// awaitSettled waits until a tree's files are old enough for their stamps to be trusted.
func awaitSettled(t testing.TB, dir string) {
	testenv.Eventually(t, "the files have settled", func() bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(stampsIn(t, dir))), func(s tree.Stamp) bool {
			return s.Settled(time.Now()) != s
		})
	})
}

// reusedScratch returns a copy of dir in which some files have come from the copy before it.
// dir must be a repository: without git's work, a small copy takes too little time for its stamps to be trusted.
func (f *fixture) reusedScratch(dir string, files ...string) (scratch string) {
	var last map[string]tree.Stamp
	testenv.Eventually(f.t, "the files are reused", func() bool {
		scratch = f.scratch(dir)
		before := last
		last = stampsIn(f.t, scratch)
		return !slices.ContainsFunc(files, func(p string) bool { return !before[p].ProvesUnchanged(last[p]) })
	})
	return scratch
}

// Both keep a file's size and time, which is all that rsync would look at.
const (
	editUnseen    = "cp -p a/b/f $HOME/was; echo 7 >a/b/f; touch -r $HOME/was a/b/f"
	replaceUnseen = "echo 7 >a/b/new; touch -r a/b/f a/b/new; mv a/b/new a/b/f"
)

func TestACopyMadeFromAUsedOneHasOnlyWhatTheLiveTreeHas(t *testing.T) {
	f := start(t)
	for name, change := range map[string]string{
		"an edit":                 editUnseen,
		"a replaced file":         replaceUnseen,
		"an ignored file's edit":  "echo 7 >a/node_modules/m/i",
		"a new ignored file":      "touch a/node_modules/m/extra",
		"a new file":              "touch a/b/extra",
		"a new empty directory":   "mkdir a/b/extra",
		"a deletion":              "rm a/b/f",
		"a rename":                "mv a/b/f a/b/g",
		"swapped directories":     "mv a/b a/was; mv a/c a/b; mv a/was a/c",
		"a file's mode":           "chmod 700 a/b/f",
		"a directory's mode":      "chmod 700 a/b",
		"another target":          "ln -sfn nowhere a/b/link",
		"a file for a directory":  "rm -r a/b; echo 1 >a/b",
		"a link for a directory":  "rm -r a/b; ln -s c a/b",
		"a second name of a file": "ln a/b/f a/c/same",
	} {
		for _, side := range []string{"the used copy", "the live tree"} {
			t.Run(name+" in "+side, func(t *testing.T) {
				f.t = t
				live := testenv.Repo(t, `echo node_modules >.gitignore; mkdir -p a/b a/c a/node_modules/m other/deep; echo 1 >a/b/f; echo 2 >a/c/f; touch -r a/b/f a/c/f
					ln -s f a/b/link; ln -s f a/c/link; echo 3 >a/node_modules/m/i; echo 4 >other/deep/f; ln -s deep/f other/link`)
				used := f.reusedScratch(live, "a/b/f", "a/c/f", "a/node_modules/m/i", "other/deep/f")
				untouched := stampsIn(t, used)["other/deep/f"]
				changed := map[string]string{"the used copy": used, "the live tree": live}[side]
				testenv.Sh(t, changed, "HOME='"+t.TempDir()+"'; "+change)

				scratch := f.scratch(live)
				treetest.Equal(t, "the copy", treetest.List(t, scratch, ".git"), treetest.List(t, live, ".git"))
				wantEqual(t, "the stamp of a file that was not touched", stampsIn(t, scratch)["other/deep/f"], untouched)
				wantEqual(t, "an untouched copy", summary(f.capture()), "")
			})
		}
	}
	f.t = t
}

func TestAFixIsFoundInWhatWasReused(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, `echo node_modules >.gitignore; mkdir -p a/b a/empty a/node_modules
		echo 1 >a/b/f; echo 2 >a/b/gone; echo 3 >a/b/same; ln -s f a/b/link; echo 4 >a/node_modules/i`)
	scratch := f.reusedScratch(live, "a/b/f")
	testenv.Sh(t, scratch, "HOME='"+t.TempDir()+"'; "+editUnseen+"; rm a/b/gone; touch a/b/same; ln -sfn same a/b/link; echo 5 >a/node_modules/i")
	p := f.capture()
	wantEqual(t, "changes", summary(p), "modified a/b/f, deleted a/b/gone, modified a/b/link")
	check(t, f.apply(p))
	wantEqual(t, "the live tree", testenv.Sh(t, live, "cat a/b/f a/b/link a/node_modules/i"), "7\n3\n4")
}

func TestWhatDependsOnMoreThanADirectoryIsMadeAgain(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, `echo once >.gitignore; mkdir -p links venv/bin other; echo 1 >other/f`)
	testenv.Sh(t, live, `mkdir -p once links venv/bin; echo 1 >once/f; echo 1 >../outside; ln -s ../../outside links/out
		touch venv/pyvenv.cfg; echo "#!$PWD/venv/bin/python" >venv/bin/tool
		git init -q nested; git -C nested commit -qm first --allow-empty`)
	used := f.reusedScratch(live, "once/f", "other/f")
	testenv.Sh(t, used, "echo fixer >links/out; git -C nested commit -qm fixer --allow-empty")
	testenv.Sh(t, live, ": >.gitignore")

	scratch := f.scratch(live)
	wantEqual(t, "the copy", testenv.Sh(t, scratch, "cat links/out venv/bin/tool; git -C nested log --format=%s"), "1\n#!"+scratch+"/venv/bin/python\nfirst")
	testenv.Sh(t, scratch, "echo 2 >once/f")
	wantEqual(t, "a fix to a file that was ignored", summary(f.capture()), "modified once/f")
}

func TestNothingIsTakenThroughALinkInAUsedCopy(t *testing.T) {
	f := start(t)
	for _, linked := range []string{"project/a", "project", "."} {
		live, users := testenv.Repo(t, "mkdir -p a/b; echo 1 >a/b/f"), testenv.Dir(t)
		place := filepath.Join(f.reusedScratch(live, "a/b/f"), "..", linked)
		check(t, os.Rename(place, filepath.Join(users, "moved")))
		check(t, os.Symlink(filepath.Join(users, "moved"), place))
		before := treetest.List(t, users)

		treetest.Equal(t, "the copy", treetest.List(t, f.scratch(live), ".git"), treetest.List(t, live, ".git"))
		treetest.Equal(t, "what the link at "+linked+" led to", treetest.List(t, users), before)
	}
}

// replant puts something else at one path of a tree, and touches nothing beside it.
func replant(t *rapid.T, dir string) {
	dirs := []string{"."}
	for p, line := range treetest.List(t, dir, ".git") {
		if line[0] == 'd' {
			dirs = append(dirs, p)
		}
	}
	slices.Sort(dirs)
	place := filepath.Join(dir, rapid.SampledFrom(dirs).Draw(t, "directory"), names.Draw(t, "name"))
	check(t, os.RemoveAll(place))
	if rapid.Bool().Draw(t, "replace") {
		plantNode(t, place, nodes(1).Draw(t, "node"))
	}
}

func TestAnyTreeIsCopiedExactlyFromAnyUsedCopy(t *testing.T) {
	f := start(t)
	live, reused := testenv.Repo(t, ""), 0
	rapid.Check(t, func(rt *rapid.T) {
		top := map[string]node{}
		for _, name := range []string{"x", "y", "z"} {
			top[name] = node{Mode: fs.ModeDir | 0o755, Children: children(2).Draw(rt, name)}
		}
		plant(rt, live, top)
		awaitSettled(t, live)
		scratch := f.scratch(live)
		for range 3 {
			replant(rt, rapid.SampledFrom([]string{live, scratch}).Draw(rt, "side"))
			before := stampsIn(rt, scratch)
			scratch = f.scratch(live)
			treetest.Equal(rt, "the copy", treetest.List(rt, scratch, ".git"), treetest.List(rt, live, ".git"))
			for p, stamp := range stampsIn(rt, scratch) {
				if before[p] == stamp {
					reused++
				}
			}
		}
		if changes := summary(f.capture()); changes != "" {
			rt.Fatalf("an untouched copy has the changes %s", changes)
		}
	})
	if reused == 0 {
		t.Error("no file was ever reused")
	}
}
