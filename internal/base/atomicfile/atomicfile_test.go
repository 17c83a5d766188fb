package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestLoadTellsMissingFromDamagedFromNewer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	if _, err := Load[int](path, 1); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := Save(path, 1, 42); err != nil {
		t.Fatal(err)
	}
	if got, err := Load[int](path, 1); got != 42 || err != nil {
		t.Errorf("Load = %v, %v", got, err)
	}
	for text, want := range map[string]string{
		``:                             "is damaged",
		`{"version":1,"data":4`:        "is damaged",
		`{"version":1}`:                "is damaged",
		`{"version":1,"data":"text"}`:  "is damaged",
		`{"version":2,"data":"other"}`: "upgrade recoup",
	} {
		if err := Write(path, []byte(text)); err != nil {
			t.Fatal(err)
		}
		if _, err := Load[int](path, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	testenv.Sh(t, dir, "mkdir -p taken/inner")
	if err := Write(filepath.Join(dir, "taken"), nil); err == nil {
		t.Error("a write over a directory succeeded")
	}
	if left := testenv.Must(os.ReadDir(dir))(t); len(left) != 1 {
		t.Errorf("the directory holds %v", left)
	}
}

func TestSweepRemovesOnlyItsOwnFilesLeftovers(t *testing.T) {
	dir := t.TempDir()
	testenv.Sh(t, dir, "touch a .a.123.tmp .ab.123.tmp a.tmp")
	if err := Sweep(filepath.Join(dir, "a")); err != nil {
		t.Fatal(err)
	}
	if got := testenv.Sh(t, dir, "echo $(LC_ALL=C ls -A)"); got != ".ab.123.tmp a a.tmp" {
		t.Errorf("what is left is %q", got)
	}
}
