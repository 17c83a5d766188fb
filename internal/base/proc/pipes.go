package proc

import (
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"
)

// pipes copies a child's output. With os/exec's own copying, Wait would block
// on any grandchild that holds a pipe open, before it could be killed.
type pipes struct {
	keepHelpers bool
	readers     []*outputPipe
	writers     []*os.File
	copies      errgroup.Group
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
	file, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &outputPipe{file: file}
	p.readers, p.writers = append(p.readers, r), append(p.writers, w)
	p.copies.Go(func() error { return p.copy(to, r) })
	return w, nil
}

func (p *pipes) copy(to io.Writer, from *outputPipe) error {
	_, err := io.Copy(to, from)
	if err != nil || !p.keepHelpers {
		from.Close()
		return err
	}
	// With the pipe closed, a helper such as a hook's background job would die at its next write.
	go func() {
		defer from.Close()
		// Ignore the errors: nobody is waiting for this output.
		_ = from.file.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, from.file)
	}()
	return nil
}

func (p *pipes) closeChildEnds() {
	for _, w := range p.writers {
		w.Close()
	}
}

// drain waits for what is still in the pipes, but not for what a survivor may write later.
func (p *pipes) drain() error {
	for _, r := range p.readers {
		r.childExited()
	}
	return p.copies.Wait()
}
