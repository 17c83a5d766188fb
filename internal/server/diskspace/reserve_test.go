//go:build linux || darwin

package diskspace

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheReserveShrinksWithItsDisk(t *testing.T) {
	for total, want := range map[uint64]uint64{1 << 40: 8 << 20, 16 << 20: 2 << 20} {
		if got := ForRemoval.sizeOn(space{total: total}); got != want {
			t.Errorf("a disk of %d bytes reserves %d, want %d", total, got, want)
		}
	}
}

func TestADiskWithRoomKeepsItsReserve(t *testing.T) {
	home := t.TempDir()
	stop := KeepReserve(t.Context(), home)
	stop()
	for _, part := range []Part{ForStart, ForRemoval} {
		if part.Release(home) {
			t.Errorf("%s was released", part.name)
		}
		if info, err := os.Stat(part.path(home)); err != nil || uint64(info.Size()) != part.size {
			t.Errorf("%s is %v, %v", part.name, info, err)
		}
	}
	if IsFull(home) || IsFull(filepath.Join(home, "cannot be measured")) {
		t.Error("a disk that is not known to be full counts as full")
	}
}
