//go:build !linux && !darwin && !freebsd && !windows

package diskspace

import "errors"

func measure(string) (space, error) { return space{}, errors.ErrUnsupported }
