package gobstore

import (
	"strings"
	"testing"
)

func TestAnotherFormatIsRefused(t *testing.T) {
	dir, name := t.TempDir(), "caf\xe9"
	newer, err := Open[string](dir, 2)
	if err != nil {
		t.Fatal(err)
	}
	if err := newer.Save("id", &name); err != nil {
		t.Fatal(err)
	}
	if got, err := newer.Load("id"); err != nil || *got != name {
		t.Fatalf("Load gave %v, %v, want the bytes that were saved", got, err)
	}
	older, err := Open[string](dir, 1)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := older.Load("id"); err == nil || !strings.Contains(err.Error(), "upgrade recoup") {
		t.Fatalf("Load gave %v, want advice to upgrade", err)
	}
}
