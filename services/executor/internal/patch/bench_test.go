package patch

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

func timed(b *testing.B, dir string, argv ...string) time.Duration {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, testenv.Env()
	began := time.Now()
	check(b, cmd.Run())
	return time.Since(began)
}

// BenchmarkFirstSnapshot times the whole call, each time into an empty store.
func BenchmarkFirstSnapshot(b *testing.B) {
	dir, changedBytes := testenv.LargeRepo(b)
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
	dir, _ := testenv.LargeRepo(b)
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
