package testenv

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var largeFiles = flag.Int("files", 20_000, "the number of files in the benchmarks' repository")

// LargeRepo has 20,000 files of about 1 KiB, of which 10 have changed.
func LargeRepo(b testing.TB) (dir string, changedBytes int) { return RepoOf(b, *largeFiles) }

// RepoOf is LargeRepo with any number of files.
func RepoOf(b testing.TB, files int) (dir string, changedBytes int) {
	dir = Repo(b, "")
	write := func(i int, text string, at time.Time) int {
		p := filepath.Join(dir, fmt.Sprintf("pkg%d/sub%d/file%d.go", i/1000, i/50, i))
		data := []byte(strings.Repeat(fmt.Sprintf("// %s line of file %d\n", text, i), 40))
		if err := errors.Join(os.MkdirAll(filepath.Dir(p), 0o755), os.WriteFile(p, data, 0o644), os.Chtimes(p, at, at)); err != nil {
			b.Fatal(err)
		}
		return len(data)
	}
	for i := range files {
		// Git would read a file as new as its index, which would flatter the ratios.
		write(i, "a", time.Now().Add(-time.Hour))
	}
	// Packed, as a clone is. Loose objects would double the files that cp has to copy.
	Sh(b, dir, "git add -A; git -c gc.auto=0 commit -qm files; git gc -q")
	for i := range 10 {
		changedBytes += write(i*files/10, "another", time.Now())
	}
	Sh(b, dir, "sync")
	return dir, changedBytes
}
