package checkpoint

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
)

// BenchmarkCheckpoint times the whole call, each time with 10 files changed since the last.
func BenchmarkCheckpoint(b *testing.B) {
	benchmarkCheckpoint(b, "")
}

// BenchmarkCheckpointStaged also has a new file, and an index that has changed.
func BenchmarkCheckpointStaged(b *testing.B) {
	benchmarkCheckpoint(b, "echo $n >new$n.go; git add pkg0/sub0/file0.go")
}

func benchmarkCheckpoint(b *testing.B, script string) {
	repository, _ := testenv.LargeRepo(b)
	f := startOn(b, repository)
	// Git would read a file as new as its index, which would flatter the ratio.
	f.sh("find . -name '*.go' -exec touch -d 2020-01-01T00:00:00 {} +; git status")
	began := time.Now()
	f.take()
	first, firstSize := time.Since(began), f.storeSize()

	var baseline time.Duration
	for n := 0; b.Loop(); n++ {
		b.StopTimer()
		f.sh(fmt.Sprintf("n=%d; for file in $(git ls-files | awk 'NR %% 2000 == 1'); do echo $n >>$file; done\n%s\nsync", n, script))
		status := exec.Command("git", "--no-optional-locks", "status")
		status.Dir, status.Env = f.dir, testenv.Env()
		began := time.Now()
		check(b, status.Run())
		baseline += time.Since(began)
		b.StartTimer()
		f.take()
	}
	b.ReportMetric(float64(baseline)/float64(b.N), "git-status-ns/op")
	b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-git-status")
	b.ReportMetric(float64(f.storeSize()-firstSize)/float64(b.N), "stored-B/op")
	b.ReportMetric(first.Seconds(), "first-s")
	b.ReportMetric(float64(firstSize), "first-stored-B")
}

// storeSize adds up the sizes of the store's files.
func (f *fixture) storeSize() (size int64) {
	for _, folder := range []string{"blobs", "checkpoints"} {
		check(f.t, filepath.Walk(filepath.Join(f.home, "store", folder), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				size += info.Size()
			}
			return err
		}))
	}
	return size
}
