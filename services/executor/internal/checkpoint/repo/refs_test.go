package repo

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
)

// A user's git may be a wrapper. A panic here would end the whole host.
func TestAShortAnswerFromGitIsAnError(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\n"), 0o755))(t)
	r := Repo{git: git.New(proc.Standalone(), environ.Env{"PATH=" + dir}, dir)}
	if found, err := r.resolve(t.Context(), "HEAD", "main"); err == nil || !strings.Contains(err.Error(), "0 of 2") {
		t.Errorf("it found %q, with the error %v", found, err)
	}
}
