package diskspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Part is a piece of a state directory's reserve. Each is a file that holds nothing of value.
// They are apart so that starting the daemon cannot use up what a removal needs.
type Part struct {
	name string
	// size is its usual size, and share bounds that on a small disk, as 1/share of the disk.
	size, share uint64
}

var (
	// ForStart lets the daemon open its databases. It is too small to hide that the disk is full.
	ForStart = Part{name: "start", size: fullBelow / 2, share: 32}
	// ForRemoval lets a task record the end of its turn, and then its removal.
	ForRemoval = Part{name: "removal", size: 8 << 20, share: 8}
)

const refillEvery = 5 * time.Second

func (p Part) path(home string) string { return filepath.Join(home, "reserve", p.name) }

func (p Part) sizeOn(s space) uint64 { return min(p.size, s.total/p.share) }

// Release frees the part if its disk has less room left than the part would give, and
// reports whether the disk was that full.
func (p Part) Release(home string) (wasFull bool) {
	s, err := measure(home)
	if err != nil || s.total == 0 || s.available >= max(p.sizeOn(s), fullBelow) {
		return false
	}
	_ = os.Remove(p.path(home)) // If it is gone already, the caller can still try with what room there is.
	return true
}

// KeepReserve sets the reserve aside now, and again after each use once there is room, until stop is called.
func KeepReserve(ctx context.Context, home string) (stop func()) {
	refill := func() {
		for _, p := range []Part{ForStart, ForRemoval} {
			_ = p.refill(home) // Recoup works without a reserve, and the next round tries again.
		}
	}
	refill()
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(refillEvery):
				refill()
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func (p Part) refill(home string) error {
	s, err := measure(home)
	// The room that a release has just made must not be taken back.
	if err != nil || s.available < 4*ForRemoval.sizeOn(s) {
		return err
	}
	path, size := p.path(home), int64(p.sizeOn(s))
	if info, err := os.Stat(path); err == nil && info.Size() >= size {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(allocate(f, size), f.Close())
}

// fill writes random bytes, since a file system that compresses would give zeros no space.
func fill(f *os.File, size int64) error {
	_, err := io.CopyN(f, rand.Reader, size)
	return err
}
