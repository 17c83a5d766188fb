//go:build unix

package statedir

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestPath(t *testing.T) {
	for _, test := range []struct{ recoupHome, xdg, home, want string }{
		{"/own", "/xdg", "/user", "/own"},
		{"", "/xdg", "/user", "/xdg/recoup"},
		{"", "relative", "/user", "/user/.local/state/recoup"},
		{"", "", "", ""},
	} {
		t.Setenv("RECOUP_HOME", test.recoupHome)
		t.Setenv("XDG_STATE_HOME", test.xdg)
		t.Setenv("HOME", test.home)
		if got, err := Path(); got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%+v gave %q, %v", test, got, err)
		}
	}
}

func TestHomeIsCanonicalAndPrivate(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir -m 777 real; ln -s real link")
	t.Chdir(dir)
	t.Setenv("RECOUP_HOME", "link")
	home := testenv.Must(Home())(t)
	if mode := testenv.Must(os.Stat(home))(t).Mode().Perm(); home != filepath.Join(dir, "real") || mode != 0o700 {
		t.Errorf("the home is %s, with the mode %v", home, mode)
	}
}

func TestADirectoryHasOneOwnerAtATime(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	first := testenv.Must(Lock(dir))(t)
	if _, err := Lock(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("a second owner got %v", err)
	}
	first.Close()
	testenv.Must(Lock(dir))(t).Close()
}
