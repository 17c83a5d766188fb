package repoint

import "testing"

func TestText(t *testing.T) {
	m := Move{From: "/src/app", To: "/copy"}
	for text, want := range map[string]string{
		"PATH=/src/app/bin:/src/app:/usr/bin": "PATH=/copy/bin:/copy:/usr/bin",
		"cc -I/src/app/include '/src/app'":    "cc -I/copy/include '/copy'",
		"file:///src/app/x.js:3":              "file:///copy/x.js:3",
		"/src/app2 /src/app.git /old/src/app": "/src/app2 /src/app.git /old/src/app",
	} {
		if got := m.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
