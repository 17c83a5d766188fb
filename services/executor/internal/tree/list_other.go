//go:build !linux && !darwin

package tree

import (
	"errors"
	"io/fs"
	"os"
)

// ListDir returns what is in a directory, in order of name.
func ListDir(dir string, _ Stamp) (listed []Listed, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		listed = append(listed, Listed{Name: entry.Name(), Entry: Describe(info)})
	}
	return listed, nil
}
