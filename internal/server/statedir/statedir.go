// Package statedir finds and guards the directories where Recoup keeps state.
package statedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process owns the directory.
var ErrLocked = errors.New("another recoup process is using it")

// Path returns where the state directory is, or would be made.
func Path() (string, error) {
	if home := os.Getenv("RECOUP_HOME"); home != "" {
		return home, nil
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set RECOUP_HOME to a directory for Recoup's state", err)
		}
		state = filepath.Join(user, ".local", "state")
	}
	return filepath.Join(state, "recoup"), nil
}

// Home makes the state directory if need be, and returns its canonical path.
func Home() (string, error) {
	home, err := Path()
	if err != nil {
		return "", err
	}
	home, err = prepare(home)
	if err != nil {
		return "", fmt.Errorf("cannot use the state directory: %w; set RECOUP_HOME to a directory of your own", err)
	}
	return home, nil
}

func prepare(home string) (string, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return "", err
	}
	// The mode guards the socket, and with it every command the daemon can run.
	if err := errors.Join(os.MkdirAll(home, 0o700), os.Chmod(home, 0o700)); err != nil {
		return "", err
	}
	home, err = filepath.EvalSymlinks(home)
	if err == nil && !utf8.ValidString(home) {
		err = fmt.Errorf("%q is not UTF-8", home)
	}
	return home, err
}

// Lock makes dir if need be, and claims it until the lock is closed or the
// process ends.
func Lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return lock, nil
}
