package statedir

import "errors"

// Runtime fails, since no directory on Windows is emptied by a reboot.
func Runtime() (string, error) { return "", errors.New("this system has no runtime directory") }
