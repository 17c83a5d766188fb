package proc

import (
	"io/fs"
	"os"
	"path/filepath"
)

// MkdirTemp makes a temporary directory for children to work in. The caller must remove
// it. If the caller is killed first, the next supervisor of the state directory does.
func (s *Supervisor) MkdirTemp(purpose string) (string, error) {
	return os.MkdirTemp("", s.tempPattern(purpose))
}

// CreateTemp is MkdirTemp for one file.
func (s *Supervisor) CreateTemp(purpose string) (*os.File, error) {
	return os.CreateTemp("", s.tempPattern(purpose))
}

func (s *Supervisor) tempPattern(purpose string) string { return "recoup-" + s.prefix + purpose + "-*" }

// removeTemp ignores errors: what is left does no harm to this start, and the next one tries again.
func (s *Supervisor) removeTemp() {
	names, _ := fs.Glob(os.DirFS(os.TempDir()), s.tempPattern("*"))
	for _, name := range names {
		_ = os.RemoveAll(filepath.Join(os.TempDir(), name))
	}
}
