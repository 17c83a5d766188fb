package patch

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

// The run is the same each time. To search further, pass -rapid.seed=0 -rapid.checks=N.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// node is a generated file, link or directory.
type node struct {
	Mode     fs.FileMode
	Content  string
	Children map[string]node
}

// There are few names and contents, so that two trees share some, swap others
// and seem to rename yet others.
var (
	names    = rapid.SampledFrom([]string{"a", "b", "a b", "-n", ":(x)*", "\xff\"\\\n"})
	contents = rapid.SampledFrom([]string{"", "x", "y", "one\r\ntwo\n", "\x00\xff\x01", strings.Repeat("line\n", 20), strings.Repeat("line\n", 20) + "more"})
)

func nodes(depth int) *rapid.Generator[node] {
	return rapid.Custom(func(t *rapid.T) node {
		switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
		case kind <= 1 && depth > 0:
			return node{Mode: fs.ModeDir | rapid.SampledFrom([]fs.FileMode{0o755, 0o700, 0o775 | fs.ModeSetgid}).Draw(t, "mode"), Children: children(depth-1).Draw(t, "children")}
		case kind == 2:
			return node{Mode: fs.ModeSymlink, Content: rapid.SampledFrom([]string{"a", ".", "no/where"}).Draw(t, "target")}
		}
		return node{Mode: rapid.SampledFrom([]fs.FileMode{0o644, 0o600, 0o755, 0o444, 0o755 | fs.ModeSetuid}).Draw(t, "mode"), Content: contents.Draw(t, "content")}
	})
}

func children(depth int) *rapid.Generator[map[string]node] {
	return rapid.MapOfN(names, nodes(depth), 0, 4)
}

// plant makes dir hold the children and nothing else but its .git.
func plant(t *rapid.T, dir string, children map[string]node) {
	old, err := os.ReadDir(dir)
	check(t, err)
	for _, entry := range old {
		if entry.Name() != ".git" {
			check(t, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	for name, n := range children {
		plantNode(t, filepath.Join(dir, name), n)
	}
}

func plantNode(t *rapid.T, p string, n node) {
	switch n.Mode.Type() {
	case fs.ModeSymlink:
		check(t, os.Symlink(n.Content, p))
		return
	case fs.ModeDir:
		check(t, os.Mkdir(p, 0o700))
		plant(t, p, n.Children)
	default:
		check(t, os.WriteFile(p, []byte(n.Content), 0o600))
	}
	check(t, os.Chmod(p, n.Mode))
}

// asGitSees drops directories, and all of a mode but the type and one bit.
func asGitSees(l treetest.Listing) treetest.Listing {
	seen := treetest.Listing{}
	for p, line := range l {
		mode, content, _ := strings.Cut(line, " ")
		switch {
		case mode[0] == 'd':
		case mode[0] == 'L':
			seen[p] = "link " + content
		case strings.Contains(mode, "x"):
			seen[p] = "program " + content
		default:
			seen[p] = "file " + content
		}
	}
	return seen
}

func hasLoop(dir string, l treetest.Listing) bool {
	for p := range l {
		if _, err := os.Stat(filepath.Join(dir, p)); errors.Is(err, syscall.ELOOP) {
			return true
		}
	}
	return false
}

func TestAnyTreeIsPatchedAndPutBackExactly(t *testing.T) {
	f := start(t)
	roots := []string{plainDir(t, ""), testenv.Repo(t, "echo committed >a")}
	twin := plainDir(t, "")
	rapid.Check(t, func(t *rapid.T) {
		live := rapid.SampledFrom(roots).Draw(t, "root")
		from, to := children(2).Draw(t, "from"), children(2).Draw(t, "to")
		for _, name := range slices.Sorted(maps.Keys(from)) {
			if rapid.IntRange(0, 3).Draw(t, "keep") == 0 {
				to[name] = from[name]
			}
		}
		plant(t, live, from)
		before := treetest.List(t, live, ".git")

		scratch := f.scratch(live)
		treetest.Equal(t, "the copy", treetest.List(t, scratch, ".git"), before)
		plant(t, scratch, to)
		after := treetest.List(t, scratch, ".git")
		p := f.capture()

		check(t, f.apply(p))
		treetest.Equal(t, "after apply", treetest.List(t, live, ".git"), after)
		_, err := f.revert(p, rapid.Bool().Draw(t, "skip"))
		check(t, err)
		treetest.Equal(t, "after revert", treetest.List(t, live, ".git"), before)

		// Git cannot put a file where empty directories are, of which it knows nothing.
		plant(t, twin, from)
		if hasLoop(twin, before) {
			return // Git cannot put a directory in place of such a link.
		}
		cmd := exec.Command("sh", "-ec", "find . -mindepth 1 -type d -empty -delete; git apply --allow-empty")
		cmd.Dir, cmd.Env, cmd.Stdin = twin, testenv.Env(), bytes.NewReader(f.read(p))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git apply: %v\n%s\n%s", err, out, f.read(p))
		}
		treetest.Equal(t, "after git apply", asGitSees(treetest.List(t, twin)), asGitSees(after))
	})
}
