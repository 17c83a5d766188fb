package rmtree

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestAMountIsNamedAndNotEntered(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -p data tree/a/point; touch data/keep tree/a/other")
	point := filepath.Join(dir, "tree", "a", "point")
	if err := syscall.Mount(filepath.Join(dir, "data"), point, "", syscall.MS_BIND, ""); err != nil {
		testenv.Missing(t, "the right to mount")
	}
	t.Cleanup(func() { testenv.Must(0, syscall.Unmount(point, 0))(t) })

	err := Remove(t.Context(), filepath.Join(dir, "tree"))
	if stuck, ok := errors.AsType[*Error](err); !ok || stuck.Path != point || !stuck.IsMount() {
		t.Errorf("got %v, want the mount at %s", err, point)
	}
	testenv.Must(os.Stat(filepath.Join(dir, "data", "keep")))(t)
}
