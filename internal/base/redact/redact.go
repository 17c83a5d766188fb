// Package redact finds secrets in text and takes them out.
package redact

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// Shorter values, such as "1" or "true", would mask ordinary text.
const minValueLen = 8

// A Redactor knows the shapes of common tokens and the values of one
// environment's secret-named variables. A nil Redactor knows only the shapes.
type Redactor struct {
	values [][]byte
}

// New returns a Redactor for an environment of NAME=value entries.
func New(env []string) *Redactor {
	r := &Redactor{}
	for _, value := range Values(env) {
		r.values = append(r.values, []byte(value))
	}
	return r
}

// Values returns the values of an environment's secret-named variables, each once.
func Values(env []string) (values []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		isSecret := len(value) >= minValueLen && secretName.MatchString(name) && !pointerName.MatchString(name)
		if isSecret && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// ForEnvironment returns a Redactor for the variables that a caller sent.
func ForEnvironment(given *commonv1.Environment) *Redactor {
	var env []string
	for _, entry := range given.GetVariables() {
		env = append(env, string(entry))
	}
	return New(env)
}

func (r *Redactor) known() [][]byte {
	if r == nil {
		return nil
	}
	return r.values
}

type span struct{ start, end int }

// A match is a secret, and the whole of the text by which it is known.
type match struct{ whole, secret span }

// find returns where the secrets are, and the matches that hold them.
func (r *Redactor) find(b []byte) (secrets, wholes []span) {
	var found []match
	for _, p := range patterns {
		found = append(found, p.find(b)...)
	}
	for _, value := range r.known() {
		for from := 0; ; {
			i := bytes.Index(b[from:], value)
			if i < 0 {
				break
			}
			at := span{from + i, from + i + len(value)}
			found, from = append(found, match{at, at}), at.end
		}
	}
	for _, m := range found {
		secrets, wholes = append(secrets, m.secret), append(wholes, m.whole)
	}
	return join(secrets), join(wholes)
}

// join puts spans in order, and makes one of those that overlap.
func join(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var joined []span
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.start < joined[last].end {
			joined[last].end = max(joined[last].end, s.end)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// Secrets returns the secrets that b holds.
func (r *Redactor) Secrets(b []byte) []string {
	var secrets []string
	spans, _ := r.find(b)
	for _, s := range spans {
		secrets = append(secrets, string(b[s.start:s.end]))
	}
	return secrets
}

// Bytes returns a copy of b with every secret masked.
func (r *Redactor) Bytes(b []byte) []byte {
	secrets, _ := r.find(b)
	return mask(b, secrets)
}

// String returns s with every secret masked, as the valid UTF-8 that a
// protobuf string must be.
func (r *Redactor) String(s string) string {
	return strings.ToValidUTF8(string(r.Bytes([]byte(s))), "\uFFFD")
}

func mask(b []byte, spans []span) []byte {
	out := make([]byte, 0, len(b))
	from := 0
	for _, s := range spans {
		out = append(append(out, b[from:s.start]...), Mask...)
		from = s.end
	}
	return append(out, b[from:]...)
}
