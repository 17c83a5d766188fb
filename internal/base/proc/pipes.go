package proc

import (
	"io"
	"os"
	"os/exec"

	"golang.org/x/sync/errgroup"
)

// pipes copies a child's output. With os/exec's own copying, Wait would block
// on any grandchild that holds a pipe open, before it could be killed.
type pipes struct {
	readers []*outputPipe
	writers []*os.File
	copies  errgroup.Group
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
	p.copies.Go(func() error {
		defer r.Close()
		_, err := io.Copy(to, r)
		return err
	})
	return w, nil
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
