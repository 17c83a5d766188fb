package redact

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

// The samples are put together here, so that no scanner takes this file for a leak.
var (
	filler  = strings.Repeat("aB3x", 10)
	pemBody = strings.Repeat(filler+"\n", 5)
	env     = []string{"DB_PASSWORD=correct horse\nbattery", "npm_config__authToken=plain-value", "KEY_FILE=/etc/ssl/key", "TOKEN=1", "HOME=/home/someone"}
	secrets = map[string]struct{ before, secret, after string }{
		"OpenAI":        {"key=", "sk-proj-" + filler, "\n"},
		"Anthropic":     {`"`, "sk-ant-api03-" + filler, `"`},
		"in colour":     {"\x1b[31m", "sk-" + filler, "\x1b[0m"},
		"AWS id":        {"id ", "AKIA" + strings.Repeat("Q7", 8), ","},
		"AWS secret":    {"aws_secret_access_key = ", filler, "\r\n"},
		"GitHub":        {"", "ghp_" + filler, " "},
		"GitHub PAT":    {"", "github_pat_" + filler, ""},
		"Slack":         {"Bearer ", "xoxb-123-" + filler, ""},
		"URL password":  {"postgres://me:", "p@ss", "@db/x"},
		"URL token":     {"https://", filler, "@example.com/a.git"},
		"PEM":           {"key:\n", "-----BEGIN RSA " + "PRIVATE KEY-----\n" + pemBody + "-----END RSA PRIVATE KEY-----", "\n"},
		"PEM cut short": {"", "-----BEGIN " + "PRIVATE KEY-----\n" + strings.TrimSpace(pemBody), "\n"},
		"a variable":    {"it is ", "correct horse\nbattery", "."},
		"npm's":         {"", "plain-value", ""},
	}
)

func TestSecretsAreMaskedWhereverAStreamIsCut(t *testing.T) {
	r := New(env)
	for name, s := range secrets {
		text, want := s.before+s.secret+s.after, s.before+Mask+s.after
		if got := r.String(text); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		for cut := range len(text) {
			var out bytes.Buffer
			w := r.NewWriter(&out)
			for _, piece := range []string{text[:cut], text[cut:]} {
				_, _ = w.Write([]byte(piece))
			}
			if _ = w.Flush(); out.String() != want {
				t.Errorf("%s, cut at %d: got %q, want %q", name, cut, &out, want)
			}
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"task-" + filler, "/etc/ssl/key 1 /home/someone", "ssh://git@example.com:22/x", "http://localhost:8080/@vite/client", "HTTP 401",
	} {
		if got := New(env).String(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAWriterHoldsBackABoundedAmount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, start := range []string{"", "sk-", "-----BEGIN " + "PRIVATE KEY-----\n"} {
		var out bytes.Buffer
		w := New(env).NewWriter(&out)
		_, _ = w.Write([]byte(start))
		for range 100 {
			_, _ = w.Write(bytes.Repeat([]byte("x"), random.IntN(4096)))
			if len(w.held) > 3*maxHeld {
				t.Fatalf("after %q it holds %d bytes", start, len(w.held))
			}
		}
	}
}
