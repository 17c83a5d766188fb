//go:build unix

package tree

import "syscall"

// ReadFlags open a file so that a FIFO put in its place cannot block the reader.
const ReadFlags = syscall.O_RDONLY | syscall.O_NONBLOCK
