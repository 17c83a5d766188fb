package npmruntime

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzReadNPMError(f *testing.F) {
	for _, stderr := range []string{
		"npm error code ETARGET\nnpm error notarget No matching version found for a@1.2.3.\n",
		"npm ERR! code ETARGET\nnpm ERR! notarget No matching version found for a@1.2.3 with a date before 1/1/2020.\n",
		"npm error code ENOTEMPTY\nnpm error path /home/me/.npm/_npx/0123/node_modules/a\n",
		"npm error code ENOENT\nnpm error path C:\\npm\\_cacache\\tmp\\1\n",
		"npm warn tar TAR_ENTRY_ERROR ENOSPC: no space left on device\nnpm error code 1\n",
		"npm error code E503\n", "code E401",
	} {
		f.Add(stderr)
	}
	f.Fuzz(func(t *testing.T, stderr string) {
		got := readNPMError([]byte(stderr))
		if verdicts[got.cause].message == "" || !utf8.ValidString(got.code) || got.code == "" && got.cause != installFailed {
			t.Fatalf("%q gives the cause %v with the code %q", stderr, got.cause, got.code)
		}
		if !strings.Contains(stderr, "\r") {
			if crlf := readNPMError([]byte(strings.ReplaceAll(stderr, "\n", "\r\n"))); crlf.cause != got.cause || crlf.code != got.code {
				t.Fatalf("%q is %v, but %v with CRLF", stderr, got.cause, crlf.cause)
			}
		}
		// This is how npm passes on what a failed install script has printed.
		quoted := "npm error code 1\nnpm error " + strings.ReplaceAll(stderr, "\n", "\nnpm error ")
		if script := readNPMError([]byte(quoted)); script.cause != installFailed {
			t.Fatalf("a script that prints %q passes for %v", stderr, script.cause)
		}
	})
}

// Whatever a home is called, and whatever the agent has printed before, a tree is blamed for its own files alone.
func FuzzFailedToLoad(f *testing.F) {
	for _, home := range []string{"me", "Zoë Ann", "o'neil", "James' Mac", "100%", "a#b?c", "me.json"} {
		f.Add(home, "Loading…")
	}
	f.Add("me", "warning: spawn rg ENOENT")
	f.Add("me", "Error parsing /etc/agent/settings.json")
	f.Fuzz(func(t *testing.T, home, before string) {
		if !utf8.ValidString(home) || strings.ContainsFunc(home, unicode.IsControl) || strings.Contains(home+before, "_npx") {
			t.Skip()
		}
		trees := filepath.Join("/home", home, ".npm", "_npx")
		own, other := filepath.Join(trees, "0123"), filepath.Join(trees, "01234")
		file := filepath.Join(own, "node_modules", "a", "index")
		for _, report := range []string{
			fmt.Sprintf("Error: Cannot find module '%s.js'", file),
			fmt.Sprintf("Error: Cannot find module 'b'\nRequire stack:\n- %s.js", file),
			fmt.Sprintf("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'b' imported from %s.js", file),
			fmt.Sprintf("%s.js:3\n}\n^\n\nSyntaxError: Unexpected token '}'", &url.URL{Scheme: "file", Path: file}),
			fmt.Sprintf("Error: Invalid package config %s.json.", file),
			fmt.Sprintf("Error: %s.node: file too short", file),
			fmt.Sprintf("Error: spawn %s EACCES", file),
		} {
			output := []byte(before + "\n" + report + "\n")
			if !failedToLoad(output, own) || failedToLoad(output, other) {
				t.Fatalf("%q does not blame %s alone", output, own)
			}
		}
	})
}
