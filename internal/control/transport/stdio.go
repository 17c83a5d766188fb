package transport

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// stdio is a command's input and output as a connection.
type stdio struct {
	io.Reader
	in, out *os.File
	kill    func()
}

func (c *stdio) Write(p []byte) (int, error) { return c.in.Write(p) }

func (c *stdio) Close() error {
	c.kill()
	return errors.Join(c.in.Close(), c.out.Close())
}

func (c *stdio) LocalAddr() net.Addr  { return &net.UnixAddr{Net: "stdio"} }
func (c *stdio) RemoteAddr() net.Addr { return c.LocalAddr() }

func (c *stdio) SetReadDeadline(t time.Time) error  { return c.out.SetReadDeadline(t) }
func (c *stdio) SetWriteDeadline(t time.Time) error { return c.in.SetWriteDeadline(t) }

func (c *stdio) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
