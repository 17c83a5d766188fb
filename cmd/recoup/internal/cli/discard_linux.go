package cli

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// discardInput drops what has been typed at a terminal and not yet read.
func discardInput(terminal *os.File) error {
	for {
		err := unix.IoctlSetInt(int(terminal.Fd()), unix.TCFLSH, unix.TCIFLUSH)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
