package service

import (
	"errors"
	"math"

	"github.com/dustin/go-humanize"
)

// ByteSize is a flag for an amount of disk space.
type ByteSize int64

// Set implements pflag.Value.
func (s *ByteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return errors.New("it must be a size above 0, such as 500MiB or 20GiB")
	}
	*s = ByteSize(size)
	return nil
}

func (s ByteSize) String() string { return humanize.IBytes(uint64(s)) }

// Type implements pflag.Value.
func (ByteSize) Type() string { return "size" }
