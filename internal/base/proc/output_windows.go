package proc

import (
	"os"
	"time"
)

// outputPipe is the read end of a child's output.
type outputPipe struct{ file *os.File }

// childExited has the reading fail if a survivor keeps the write end open for long.
// A pipe on Windows takes no deadline, so only closing it ends a read.
func (o *outputPipe) childExited() { time.AfterFunc(time.Minute, func() { o.Close() }) }

func (o *outputPipe) Read(b []byte) (int, error) { return o.file.Read(b) }

func (o *outputPipe) Close() error { return o.file.Close() }
