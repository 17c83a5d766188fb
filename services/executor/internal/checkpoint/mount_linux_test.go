package checkpoint

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestAMountIsNamedAndLeftAlone(t *testing.T) {
	f := start(t, "mkdir point; echo base >point/f")
	id, data, point := f.take(), testenv.Dir(t), filepath.Join(f.dir, "point")
	testenv.Sh(t, data, "echo outside >g")
	if err := syscall.Mount(data, point, "", syscall.MS_BIND, ""); err != nil {
		testenv.Missing(t, "the right to mount")
	}
	t.Cleanup(func() { check(t, syscall.Unmount(point, 0)) })

	f.rewind(id)
	wantEqual(t, "left out", fmt.Sprintf("%s", f.list()[1].GetLeftOut()), "[point]")
	wantEqual(t, "what is mounted", testenv.Sh(t, data, "ls"), "g")
}
