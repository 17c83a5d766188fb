package patch

import (
	"bufio"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"pgregory.net/rapid"

	"github.com/recoup/recoup/internal/base/paths"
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

func TestACopyOfALinksTargetOrOfARepositoryIsNotReused(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, "mkdir links other; echo 1 >other/f; echo 1 >../outside; ln -s ../../outside links/out")
	testenv.Sh(t, live, "git init -q nested; git -C nested commit -qm first --allow-empty")
	testenv.Sh(t, f.reusedScratch(live, "other/f"), "echo fixer >links/out; git -C nested commit -qm fixer --allow-empty")
	wantEqual(t, "the copy", testenv.Sh(t, f.scratch(live), "cat links/out; git -C nested log --format=%s"), "1\nfirst")
}

func TestWhatIsNoLongerIgnoredIsWatched(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, `printf 'files\nlinks\n' >.gitignore; mkdir files links; echo 1 >files/f
		echo 1 >../outside; ln -s "$(dirname "$PWD")/outside" links/out`)
	f.reusedScratch(live, "files/f")
	testenv.Sh(t, live, ": >.gitignore")
	wantEqual(t, "changes", summary(f.fix(live, "echo 2 >files/f; echo 2 >links/out")), "modified files/f, modified links/out +link")
	wantEqual(t, "what the link leads to", testenv.Sh(t, live, "cat ../outside"), "1")
}

func TestAScriptIsRepointedOnceItIsInAVirtualenv(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, `mkdir -p venv/bin; echo "#!$PWD/venv/bin/python" >venv/bin/tool`)
	f.reusedScratch(live, "venv/bin/tool")
	testenv.Sh(t, live, "touch venv/pyvenv.cfg")
	scratch := f.scratch(live)
	wantEqual(t, "the script", testenv.Sh(t, scratch, "cat venv/bin/tool"), "#!"+scratch+"/venv/bin/python")
}

func TestWhatNoLongerFitsIsNotReused(t *testing.T) {
	usual := limits
	t.Cleanup(func() { limits = usual })
	limits.IgnoredBytes = 10
	f := start(t)
	live := testenv.Repo(t, `printf 'build\nsmall\n' >.gitignore; mkdir -p a/build; touch a/f; echo 1234567 >a/build/out`)
	f.reusedScratch(live, "a/build/out")
	testenv.Sh(t, live, "echo 123 >small")
	wantEqual(t, "the copy", testenv.Sh(t, f.scratch(live), "ls a"), "f")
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

func TestAProcessLeftInAUsedCopyDoesNotGetIntoTheNext(t *testing.T) {
	f := start(t)
	for hold, script := range map[string]string{
		"its working directory": "cd a; echo ready; read go; echo late >f",
		"an open file":          "exec 3>>a/f; cd /; echo ready; read go; echo late >&3",
	} {
		live := testenv.Repo(t, "mkdir a; echo 1 >a/f")
		cmd := exec.Command("sh", "-c", script)
		cmd.Dir = f.reusedScratch(live, "a/f")
		stdin, stdout := testenv.Must(cmd.StdinPipe())(t), testenv.Must(cmd.StdoutPipe())(t)
		check(t, cmd.Start())
		testenv.Must(bufio.NewReader(stdout).ReadString('\n'))(t)

		f.scratch(live)
		check(t, stdin.Close())
		_ = cmd.Wait() // Its write fails if the used copy has been removed by then.
		wantEqual(t, "changes through "+hold, summary(f.capture()), "")
	}
}

func TestAMountDoesNotGetIntoTheNextCopy(t *testing.T) {
	f := start(t)
	for _, direction := range []string{"into", "out of"} {
		live := testenv.Repo(t, "mkdir -p a/empty; echo 1 >a/f; mkdir ../data")
		outside := filepath.Join(live, "..", "data")
		source, point := filepath.Join(f.reusedScratch(live, "a/f"), "a", "empty"), outside
		if direction == "into" {
			source, point = point, source
		}
		if err := syscall.Mount(source, point, "", syscall.MS_BIND, ""); err != nil {
			testenv.Missing(t, "the right to mount")
		}
		// A mount in the used copy moves with it.
		t.Cleanup(func() {
			for _, mount := range testenv.Must(procfs.GetMounts())(t) {
				if paths.Within(f.home, mount.MountPoint) || mount.MountPoint == outside {
					check(t, syscall.Unmount(mount.MountPoint, syscall.MNT_DETACH))
				}
			}
		})

		testenv.Sh(t, f.scratch(live), "touch a/empty/new")
		if _, err := os.Lstat(filepath.Join(outside, "new")); err == nil {
			t.Errorf("a mount %s the used copy shows a file of the next", direction)
		}
	}
}

// mapFile maps a file for writing, and leaves no descriptor of it open.
func mapFile(t *testing.T, name string) []byte {
	file := testenv.Must(os.OpenFile(name, os.O_RDWR, 0))(t)
	defer file.Close()
	content := testenv.Must(syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED))(t)
	t.Cleanup(func() { check(t, syscall.Munmap(content)) })
	return content
}

func TestAWriteThroughAMapOfALiveFileIsNotMissed(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, "mkdir data other; echo 0 >data/db; echo 1 >other/f")
	content := mapFile(t, filepath.Join(live, "data", "db"))
	// Only the first write to a page changes the file's times.
	content[0] = '1'
	awaitSettled(t, live)
	f.reusedScratch(live, "other/f")
	content[0] = '2'
	wantEqual(t, "the copy", testenv.Sh(t, f.scratch(live), "cat data/db"), "2")
}

func TestAMapOfAUsedCopyDoesNotReachTheNext(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, "mkdir a; echo 1 >a/f")
	content := mapFile(t, filepath.Join(f.reusedScratch(live, "a/f"), "a", "f"))
	scratch := f.scratch(live)
	content[0] = '2'
	wantEqual(t, "the copy", testenv.Sh(t, scratch, "cat a/f"), "1")
}

func TestAFileOfWholePagesIsAlwaysCopied(t *testing.T) {
	f := start(t)
	live := testenv.Repo(t, "mkdir data other; head -c 8192 /dev/zero >data/db; echo 1 >other/f")
	awaitSettled(t, live)
	before := stampsIn(t, f.reusedScratch(live, "other/f"))
	wantEqual(t, "files reused", countSame(before, stampsIn(t, f.scratch(live))), 1)
}

func TestOnlySoManyFilesAreRemembered(t *testing.T) {
	usual := limits
	t.Cleanup(func() { limits = usual })
	limits.Keep.Files = 2
	f := start(t)
	live := testenv.Repo(t, "for d in a b c d e; do mkdir $d; touch $d/f; done")
	var before map[string]tree.Stamp
	var reused int
	testenv.Eventually(t, "two files are reused", func() bool {
		now := stampsIn(t, f.scratch(live))
		reused, before = countSame(before, now), now
		return reused >= 2
	})
	wantEqual(t, "files reused", reused, 2)
}

func countSame(before, now map[string]tree.Stamp) (same int) {
	for p, stamp := range now {
		if before[p] == stamp {
			same++
		}
	}
	return same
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
			reused += countSame(before, stampsIn(rt, scratch))
		}
		if changes := summary(f.capture()); changes != "" {
			rt.Fatalf("an untouched copy has the changes %s", changes)
		}
	})
	if reused == 0 {
		t.Error("no file was ever reused")
	}
}
