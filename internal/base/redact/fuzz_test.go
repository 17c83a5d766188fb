package redact

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSecretsAreMasked(f *testing.F) {
	f.Add("key: ", ", and more")
	f.Add("\x1b[1m\xff", "postgres://me:")
	f.Add("-----BEGIN "+"PRIVATE KEY-----", "correct horse")
	r := New(env)
	f.Fuzz(func(t *testing.T, before, after string) {
		for name, s := range secrets {
			if strings.Contains(before+after, s.secret) {
				continue // There it may lack what makes it a secret.
			}
			got := r.String(before + " " + s.before + s.secret + s.after + " " + after)
			if strings.Contains(got, s.secret) || !strings.Contains(got, Mask) || !utf8.ValidString(got) {
				t.Fatalf("%s: got %q", name, got)
			}
		}
	})
}

func FuzzWriterAgreesWithBytes(f *testing.F) {
	for _, s := range secrets {
		f.Add(s.before+s.secret+s.after, uint8(0))
	}
	f.Add(`{"SecretAccessKey": "`+filler+`", "Expiration": 1}`, uint8(0))
	f.Add("Secret_Access_Key="+filler+"\nsecret_access_key", uint8(2))
	f.Add("postgres://me:pässwörd@db/x", uint8(0))
	f.Add("https://me:correct horse\nbattery@db plain-value", uint8(6))
	r := New(env)
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		if len(text) > maxHeld {
			t.Skip("a Writer looks back only so far")
		}
		var out bytes.Buffer
		w := r.NewWriter(&out)
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			_, _ = w.Write(piece)
		}
		_ = w.Flush()
		if want := r.Bytes([]byte(text)); !bytes.Equal(out.Bytes(), want) {
			t.Fatalf("in pieces of %d, %q becomes\n%q, and whole\n%q", int(size)+1, text, &out, want)
		}
	})
}
