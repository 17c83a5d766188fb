package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// quiet is how long a pipe may stay silent after its process has gone.
const quiet = 200 * time.Millisecond

// pipes copies a child's output. With os/exec's own copying, Wait would block
// on any grandchild that holds a pipe open, before it could be killed.
type pipes struct {
	readers, writers []*os.File
	copies           errgroup.Group
	draining         atomic.Bool
}

func (p *pipes) connect(cmd *exec.Cmd, stdout, stderr io.Writer) (err error) {
	if cmd.Stdout, err = p.open(stdout); err != nil {
		return err
	}
	if stderr == stdout {
		cmd.Stderr = cmd.Stdout // One pipe keeps the two streams in order.
		return nil
	}
	cmd.Stderr, err = p.open(stderr)
	return err
}

func (p *pipes) open(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.readers, p.writers = append(p.readers, r), append(p.writers, w)
	p.copies.Go(func() error {
		defer r.Close()
		_, err := io.Copy(to, drainingReader{r, &p.draining})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		return err
	})
	return w, nil
}

func (p *pipes) closeChildEnds() {
	for _, w := range p.writers {
		w.Close()
	}
}

// drain waits for what is still in the pipes, but not for a survivor's silence.
func (p *pipes) drain() error {
	p.draining.Store(true)
	for _, r := range p.readers {
		_ = r.SetReadDeadline(time.Now().Add(quiet)) // It fails if the copy has ended.
	}
	giveUp := time.AfterFunc(time.Minute, func() {
		for _, r := range p.readers {
			r.Close()
		}
	})
	defer giveUp.Stop()
	return p.copies.Wait()
}

// drainingReader renews the deadline for each read, so that a slow consumer
// does not lose the end of the output.
type drainingReader struct {
	file     *os.File
	draining *atomic.Bool
}

func (r drainingReader) Read(b []byte) (int, error) {
	if r.draining.Load() {
		_ = r.file.SetReadDeadline(time.Now().Add(quiet))
	}
	return r.file.Read(b)
}
