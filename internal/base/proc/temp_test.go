package proc

import (
	"os"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestTheNextSupervisorRemovesOnlyItsOwnTemporaryFiles(t *testing.T) {
	state := t.TempDir()
	killed := NewSupervisor(state)
	dir := testenv.Must(killed.MkdirTemp("merge"))(t)
	testenv.Sh(t, dir, "echo work >index")
	file := testenv.Must(killed.CreateTemp("trace"))(t)
	file.Close()
	others := testenv.Must(NewSupervisor(t.TempDir()).MkdirTemp("merge"))(t)
	defer os.RemoveAll(others)

	NewSupervisor(state)
	for path, want := range map[string]bool{dir: false, file.Name(): false, others: true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s is there: %v, want %v", path, err == nil, want)
		}
	}
}
