// Package ids makes and checks the ids of tasks, runs and what they own.
package ids

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
)

const digits = 16

// New returns 16 random hex digits.
func New() string {
	b := make([]byte, digits/2)
	rand.Read(b)
	return hex.EncodeToString(b)
}

// Short returns the prefix that people are shown.
func Short(id string) string { return id[:min(len(id), 8)] }

// IsWhole reports whether an id has the form that New gives, and so is not the start of one.
func IsWhole(id string) bool {
	return len(id) == digits && strings.Trim(id, "0123456789abcdef") == ""
}

var valid = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

// Check refuses an id that could not serve as a file's name.
func Check(field, id string) error {
	if !valid.MatchString(id) {
		return apierr.Invalid("%s must be 1 to 128 letters, digits, - or _, and begin with a letter or digit", field)
	}
	return nil
}
