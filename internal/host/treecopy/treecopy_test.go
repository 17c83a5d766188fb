//go:build unix

package treecopy

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// inDir runs a script in a new directory, and makes that the working directory.
func inDir(t *testing.T, script string) {
	dir := testenv.Dir(t)
	t.Chdir(dir)
	t.Cleanup(func() { _ = os.Chmod(filepath.Join(dir, "from", "locked"), 0o700) })
	t.Cleanup(func() { _ = os.Chmod(filepath.Join(dir, "to", "locked"), 0o700) })
	testenv.Sh(t, dir, script)
}

func TestATreeKeepsItsBytesModesTimesAndLinks(t *testing.T) {
	inDir(t, `mkdir -p from/locked from/empty from/many outside; ln -s from alias; cd from
		echo 1 >locked/f; echo 2 >run; chmod 751 run; touch shared fixed setuid; chmod 666 shared; chmod 444 fixed; chmod 4755 setuid
		ln -s ../outside out; ln -s nowhere dangling
		(cd many; touch $(seq 300))
		touch -t 200102030405 run locked/f locked; chmod 555 locked`)
	if err := Tree(t.Context(), "alias", "to", Options{}); err != nil {
		t.Fatal(err)
	}
	err := filepath.Walk("from", func(name string, want fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		copied := "to" + strings.TrimPrefix(name, "from")
		got := testenv.Must(os.Lstat(copied))(t)
		isLink := want.Mode().Type() == fs.ModeSymlink
		if got.Mode() != want.Mode() || !isLink && !got.ModTime().Equal(want.ModTime()) {
			t.Errorf("%s is %v of %v, want %v of %v", copied, got.Mode(), got.ModTime(), want.Mode(), want.ModTime())
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	got := testenv.Sh(t, "to", "cat locked/f run; readlink out; readlink dangling")
	if got != "1\n2\n../outside\nnowhere" {
		t.Errorf("the copy holds %q", got)
	}
}

func TestOptionsChooseWhatIsEntered(t *testing.T) {
	inDir(t, "mkdir -p from/skipped from/whole from/kept from/vanishes; touch from/skipped/f from/whole/f")
	var leaves, made, unreadable []string
	err := Tree(t.Context(), "from", "to", Options{
		Skip:   func(p string) bool { return p == "skipped" },
		IsLeaf: func(p string) bool { return p == "whole" },
		CopyLeaf: func(_ context.Context, leaf Leaf) error {
			leaves = append(leaves, leaf.Path)
			return nil
		},
		MadeDir: func(p string, _ fs.FileInfo) {
			made = append(made, p)
			if p == "kept" {
				testenv.Sh(t, "from", "rmdir vanishes; ln -s skipped vanishes")
			}
		},
		Unreadable: func(p string, _ error) error {
			unreadable = append(unreadable, p)
			return nil
		},
	})
	got := strings.Join([]string{strings.Join(leaves, " "), strings.Join(made, " "), strings.Join(unreadable, " ")}, "; ")
	if want := "whole; . kept; vanishes"; err != nil || got != want {
		t.Errorf("leaves, directories and unreadable are %q, %v; want %q", got, err, want)
	}
}

func TestRefusals(t *testing.T) {
	inDir(t, "mkdir from taken; mkfifo from/fifo; echo new >new; echo old >old")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	forgive := Options{Unreadable: func(string, error) error { return nil }}
	for name, test := range map[string]struct{ got, want error }{
		"a FIFO":             {File("from/fifo", "a"), ErrNotRegular},
		"a FIFO in a tree":   {Tree(t.Context(), "from", "b", Options{}), ErrNotRegular},
		"a file in the way":  {File("new", "old"), fs.ErrExist},
		"a tree in the way":  {Tree(t.Context(), "from", "taken", Options{}), fs.ErrExist},
		"a missing top":      {Tree(t.Context(), "missing", "c", forgive), fs.ErrNotExist},
		"a cancelled caller": {Tree(cancelled, "from", "d", Options{}), context.Canceled},
	} {
		if !errors.Is(test.got, test.want) {
			t.Errorf("%s gave %v, want %v", name, test.got, test.want)
		}
	}
	if got := testenv.Sh(t, ".", "cat old"); got != "old" {
		t.Errorf("the file in the way now holds %q", got)
	}
}

func TestOnlyAnEditedCopyGetsANewTime(t *testing.T) {
	inDir(t, "echo 1 >f; touch -t 200102030405 f")
	for name, edited := range map[string]bool{"same": false, "edited": true} {
		src := testenv.Must(Open("f"))(t)
		info, err := src.CopyTo(name, func(*os.File, io.Reader) (bool, error) { return edited, nil })
		if err := errors.Join(err, src.Close()); err != nil {
			t.Fatal(err)
		}
		if info.ModTime().After(src.Info.ModTime()) != edited {
			t.Errorf("the %s copy has the time %v", name, info.ModTime())
		}
	}
}

func TestIntoStaysInItsRoot(t *testing.T) {
	inDir(t, "mkdir root outside; ln -s ../outside root/out; echo old >root/old; echo 1 >f; chmod +x f; ln -s f link")
	root := testenv.Must(os.OpenRoot("root"))(t)
	defer root.Close()
	if err := errors.Join(Into(root, "a/b/f", "f"), Into(root, "a/link", "link")); err != nil {
		t.Fatal(err)
	}
	if err := Into(root, "out/f", "f"); err == nil {
		t.Error("a copy through a link out of the root succeeded")
	}
	if err := Into(root, "old", "f"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a file in the way gave %v", err)
	}
	got := testenv.Sh(t, "root", "test -x a/b/f; cat a/b/f old; readlink a/link; ls ../outside")
	if got != "1\nold\nf" {
		t.Errorf("the root holds %q", got)
	}
}
