package ids

import (
	"strings"
	"testing"
)

func TestCheckTakesOnlySafeFileNames(t *testing.T) {
	for id, want := range map[string]bool{
		New():                    true,
		"a_B-1":                  true,
		strings.Repeat("a", 128): true,
		strings.Repeat("a", 129): false,
		"":                       false,
		"..":                     false,
		"a/b":                    false,
		`a\b`:                    false,
		"-a":                     false,
		"a\n":                    false,
	} {
		if err := Check("id", id); (err == nil) != want {
			t.Errorf("Check(%q) = %v", id, err)
		}
	}
}
