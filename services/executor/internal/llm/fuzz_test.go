package llm

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/recoup/recoup/internal/base/umask"
	"github.com/recoup/recoup/internal/testenv"
)

func FuzzParseAnswer(f *testing.F) {
	f.Add("Here it is:\n```json\n", "if a {\n", `{"read": ["x"]}`, "\n```\nDone {really}.")
	f.Add(strings.Repeat("if a {\n}\n", 40), "", "", "")
	f.Add("The loop `for {}` never ends. {not json}", "a", "b", "")
	f.Fuzz(func(t *testing.T, before, old, replacement, after string) {
		// Prose with a quotation mark may hold an answer of its own.
		if strings.Contains(before, `"`) || !utf8.ValidString(old) || !utf8.ValidString(replacement) {
			t.Skip()
		}
		want := answer{Summary: "A fix.", Edits: []edit{{Path: "a.go", Old: old, New: replacement}}}
		object := string(testenv.Must(json.Marshal(want))(t))
		if got, err := parseAnswer(before + object + after); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q is read as %+v, %v", before+object+after, got, err)
		}
		if got, err := parseAnswer(object[:len(object)-1]); err == nil {
			t.Fatalf("an answer that was cut short is read as %+v", got)
		}
	})
}

// An edit changes the one place that it names, and a file with CRLF gets the same change.
func FuzzApplyEdit(f *testing.F) {
	f.Add("a\nb\nc\n", "b\n", "x\ny\n")
	f.Add("}\n}\n}\n", "}\n}\n", "}\nreturn\n}\n")
	f.Add("", "", "new\n")
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		if strings.Contains(text+old+replacement, "\r") {
			t.Skip()
		}
		e := edit{Old: old, New: replacement}
		got, err := e.applyTo(text)
		for i := range len(text) + 1 {
			if rest, here := strings.CutPrefix(text[i:], old); err == nil && here && got != text[:i]+replacement+rest {
				t.Fatalf("%+v also fits %q at %d, and gave %q", e, text, i, got)
			}
		}
		if err == nil && !strings.Contains(text, old) {
			t.Fatalf("%+v does not fit %q, and gave %q", e, text, got)
		}
		crlf := strings.NewReplacer("\n", "\r\n").Replace
		if other, otherErr := e.applyTo(crlf(text)); strings.Contains(text, "\n") && (other != crlf(got) || (otherErr == nil) != (err == nil)) {
			t.Fatalf("%+v makes %q of %q, but with CRLF %q, %v", e, got, text, other, otherErr)
		}
	})
}

// A plan that is accepted can be carried out, and leaves alone all that the model may not see.
func FuzzPlan(f *testing.F) {
	f.Add("new/b.go", "new/c.go", "src/a.go")
	f.Add("new", "new/c.go", "src/a.go")
	f.Add("../outside", ".GIT/config", ".env")
	f.Add("src/../.git/hook", "out/x", "link")
	f.Add("meta/hook", "b.go", "src/a.go")
	f.Fuzz(func(t *testing.T, first, second, removed string) {
		top := testenv.Dir(t)
		root := testenv.Must(os.OpenRoot(top))(t)
		defer root.Close()
		hidden := []string{"outside", "p/.env", "p/.git/config"}
		err := errors.Join(root.MkdirAll("p/src", 0o700), root.Mkdir("p/.git", 0o700), root.WriteFile("p/src/a.go", []byte("a"), 0o600),
			root.Symlink(".env", "p/link"), root.Symlink("..", "p/out"), root.Symlink(".git", "p/meta"))
		for _, file := range hidden {
			err = errors.Join(err, root.WriteFile(file, nil, 0o600))
		}
		p := &project{root: testenv.Must(root.OpenRoot("p"))(t), files: []string{"link", "meta", "out", "src/a.go"}}
		defer p.root.Close()
		if err != nil {
			t.Fatal(err)
		}

		plan, err := p.plan([]edit{{Path: first, New: "1"}, {Path: second, New: "2"}}, []string{removed})
		if err != nil {
			return
		}
		// Only the file system knows which names it takes.
		if err := p.write(plan, umask.Own()); err != nil && !errors.Is(err, syscall.ENAMETOOLONG) && !errors.Is(err, syscall.EINVAL) {
			t.Fatalf("%+v is accepted, and fails: %v", plan, err)
		}
		for _, file := range hidden {
			if data, err := root.ReadFile(file); err != nil || len(data) > 0 {
				t.Fatalf("%+v changed %s", plan, file)
			}
		}
		for dir, want := range map[string]int{".": 2, "p/.git": 1} {
			if entries := testenv.Must(os.ReadDir(filepath.Join(top, dir)))(t); len(entries) != want {
				t.Fatalf("%+v left %v in %s", plan, entries, dir)
			}
		}
	})
}
