package databases

import (
	"os/exec"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func dropRoot(t testing.TB, _ *exec.Cmd) { testenv.Missing(t, "PostgreSQL on a Unix socket") }
