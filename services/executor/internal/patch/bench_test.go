package patch

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

// largeRepo has 20,000 files of about 1 KiB, of which 10 have changed.
func largeRepo(b *testing.B) (dir string, changedBytes int) {
	dir = plainDir(b, "")
	write := func(i int, text string, at time.Time) int {
		p := filepath.Join(dir, fmt.Sprintf("pkg%d/sub%d/file%d.go", i/1000, i/50, i))
		data := []byte(strings.Repeat(fmt.Sprintf("// %s line of file %d\n", text, i), 40))
		check(b, os.MkdirAll(filepath.Dir(p), 0o755))
		check(b, os.WriteFile(p, data, 0o644))
		check(b, os.Chtimes(p, at, at))
		return len(data)
	}
	for i := range 20_000 {
		// Git would read a file as new as its index, which would flatter the ratio.
		write(i, "a", time.Now().Add(-time.Hour))
	}
	testenv.Sh(b, dir, "git init -q; git add -A; git -c gc.auto=0 commit -qm first")
	for i := range 10 {
		changedBytes += write(i*2000, "another", time.Now())
	}
	testenv.Sh(b, dir, "sync")
	return dir, changedBytes
}

func timed(b *testing.B, dir string, argv ...string) time.Duration {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, testenv.Env()
	began := time.Now()
	check(b, cmd.Run())
	return time.Since(began)
}

// BenchmarkFirstSnapshot times the whole call, each time into an empty store.
func BenchmarkFirstSnapshot(b *testing.B) {
	dir, changedBytes := largeRepo(b)
	var baseline time.Duration
	var storedBytes int64
	for b.Loop() {
		b.StopTimer()
		baseline += timed(b, dir, "git", "status")
		f := start(b)
		b.StartTimer()
		f.snapshot(dir)
		b.StopTimer()
		storedBytes = 0
		check(b, filepath.Walk(filepath.Join(f.home, "patch"), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				storedBytes += info.Size()
			}
			return err
		}))
		b.StartTimer()
	}
	b.ReportMetric(float64(baseline)/float64(b.N), "git-status-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-git-status")
	b.ReportMetric(float64(changedBytes), "changed-B")
	b.ReportMetric(float64(storedBytes), "stored-B")
}

// BenchmarkScratchAndCapture times what one attempt at a fix costs.
func BenchmarkScratchAndCapture(b *testing.B) {
	dir, _ := largeRepo(b)
	// Loose objects would double the files that cp has to copy.
	testenv.Sh(b, dir, "git gc -q; sync")
	var baseline time.Duration
	for b.Loop() {
		b.StopTimer()
		baseline += timed(b, dir, "cp", "-a", ".", b.TempDir())
		testenv.Sh(b, dir, "sync")
		f := start(b)
		b.StartTimer()
		f.fix(dir, "echo fixed >>pkg1/sub20/file1000.go")
		b.StopTimer()
		testenv.Sh(b, dir, "sync")
		b.StartTimer()
	}
	b.ReportMetric(float64(baseline)/float64(b.N), "cp-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-cp")
}
