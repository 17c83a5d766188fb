package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/testenv"
)

// realDisk finds the directories that a test has made.
type realDisk struct{ fakeDisk }

func (realDisk) Abs(path string) (string, error) { return filepath.Abs(path) }

func (realDisk) Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// A directory is found whatever its name, with a base or without one.
func FuzzSplitBase(f *testing.F) {
	for _, name := range []string{"shop", "my café", "c#", "a#b", "host:path", "#", ".#x"} {
		f.Add(name, "main")
	}
	f.Add("shop", "fix/#12")
	f.Fuzz(func(t *testing.T, name, base string) {
		top := testenv.Dir(t)
		t.Chdir(top)
		if strings.Contains(name, "/") || strings.HasPrefix(name, ".#") || !utf8.ValidString(name) || !sources.IsBranchName(base) || os.Mkdir(name, 0o700) != nil {
			t.Skip()
		}
		const url = "https://example.com/a/b.git"
		for arg, want := range map[string][2]string{
			name: {filepath.Join(top, name), ""}, name + "#" + base: {filepath.Join(top, name), base},
			".#" + base: {top, base}, url + "#" + base: {url, base},
		} {
			if repository, base, err := splitBase(realDisk{}, arg); err != nil || [2]string{repository, base} != want {
				t.Fatalf("%q is read as %q, %q, %v; want %q", arg, repository, base, err, want)
			}
		}
	})
}
