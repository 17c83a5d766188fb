//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxRest is more than a pipe holds. It ends the output of a survivor that writes without a pause.
const maxRest = 4 << 20

// outputPipe is the read end of a child's output. Once the child has exited, it ends as
// soon as the pipe is empty, even if a survivor keeps the write end open. No clock decides
// that: a reader that was held up would take the unread output for none.
type outputPipe struct {
	file *os.File
	// rest is read in place of file once the reader has learnt of the exit.
	rest io.Reader
}

// childExited tells the reader. The deadline is only the signal, since nothing else wakes a blocked read.
func (o *outputPipe) childExited() {
	_ = o.file.SetReadDeadline(time.Now()) // It fails only if the reader has finished.
}

func (o *outputPipe) Read(b []byte) (int, error) {
	if o.rest == nil {
		n, err := o.file.Read(b)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		conn, err := o.file.SyscallConn()
		if err != nil {
			return 0, err
		}
		o.rest = io.LimitReader(untilEmpty{conn}, maxRest)
	}
	return o.rest.Read(b)
}

func (o *outputPipe) Close() error { return o.file.Close() }

// untilEmpty reads a non-blocking pipe, as os.Pipe makes them, and ignores its deadline.
type untilEmpty struct{ pipe syscall.RawConn }

func (u untilEmpty) Read(b []byte) (n int, err error) {
	closed := u.pipe.Control(func(fd uintptr) { n, err = syscall.Read(int(fd), b) })
	switch {
	case closed != nil:
		return 0, closed
	case errors.Is(err, syscall.EAGAIN), n == 0 && len(b) > 0:
		return 0, io.EOF
	}
	return max(n, 0), err
}
