//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package cli

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// discardInput drops what has been typed at a terminal and not yet read.
func discardInput(terminal *os.File) error {
	const inputQueue = 1 // FREAD, in sys/fcntl.h.
	for {
		err := unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, inputQueue)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
