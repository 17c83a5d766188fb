package repoint

import (
	"path/filepath"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// Directory returns where to start work that was asked for in dir. With no scratch
// copy, that is dir. With one, it is the same place in the copy, or else an error:
// commands, agents and models all start here, so none can start in the live tree.
func Directory(s *executorv1.Scratch, dir string) (string, error) {
	if s == nil {
		return dir, nil
	}
	if !filepath.IsAbs(s.GetLiveRoot()) || !filepath.IsAbs(s.GetRoot()) {
		return "", apierr.Invalid("a scratch copy needs the absolute paths of the live tree and of the copy")
	}
	live, err := paths.Canonical(s.GetLiveRoot())
	if err != nil {
		return "", err
	}
	root, err := paths.Canonical(s.GetRoot())
	if err != nil {
		return "", err
	}
	// A copy is made under its canonical path, so a link there was put in its place.
	if root != filepath.Clean(s.GetRoot()) || paths.Within(root, live) {
		return "", refuse("%s is not a copy of %s", s.GetRoot(), live)
	}

	resolved, err := paths.Canonical(dir)
	if err != nil {
		return "", err
	}
	if !paths.Within(root, resolved) {
		resolved, err = paths.Canonical(Move{From: live, To: root}.Text(resolved))
		if err != nil {
			return "", err
		}
	}
	if !paths.Within(root, resolved) {
		return "", refuse("%s leads to %s, which is outside the scratch copy of %s", dir, resolved, live)
	}
	return resolved, nil
}

func refuse(format string, args ...any) error {
	return apierr.New(apierr.Forbidden, format+", so nothing was started there", args...)
}
