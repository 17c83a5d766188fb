package repoint

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

func TestText(t *testing.T) {
	m := Move{From: "/src/app", To: "/copy"}
	for text, want := range map[string]string{
		"PATH=/src/app/bin:/src/app:/usr/bin": "PATH=/copy/bin:/copy:/usr/bin",
		"cc -I/src/app/include '/src/app'":    "cc -I/copy/include '/copy'",
		"file:///src/app/x.js:3":              "file:///copy/x.js:3",
		"\x1b[1;31m/src/app/x.c\x1b[0m":       "\x1b[1;31m/copy/x.c\x1b[0m",
		"It failed in /src/app. Look there.":  "It failed in /copy. Look there.",
		"/src/app2 /src/app.git /old/src/app": "/src/app2 /src/app.git /old/src/app",
	} {
		if got := m.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestTextFindsEverySpellingOfTheTree(t *testing.T) {
	top := testenv.Dir(t)
	testenv.Sh(t, top, `mkdir -p disk/app/pkg disk/app2 other
		ln -s disk src; ln -s src/app direct; ln -s disk/app/pkg inner; ln -s disk 'my disk'; ln -s loop loop`)
	m := Into(&executorv1.Scratch{LiveRoot: top + "/disk/app", Root: "/the copy"}).WithHome(environ.Env{"HOME=" + top})
	for text, want := range map[string]string{
		"TOP/src/app/new.c:1: error":       "/the copy/new.c:1: error",
		"PATH=TOP/direct/bin:TOP/direct:.": "PATH=/the copy/bin:/the copy:.",
		"in TOP/inner, see TOP/inner/a":    "in /the copy/pkg, see /the copy/pkg/a",
		"TOP/other/..//./disk/app/a":       "/the copy/a",
		"'TOP/my disk/app/a'":              "'/the copy/a'",
		`cd TOP/my\ disk/app && make`:      `cd /the\ copy && make`,
		"file://TOP/my%20disk/app/a.js":    "file:///the%20copy/a.js",
		`~/src/app "${HOME}/direct/a"`:     `/the copy "/the copy/a"`,
		"TOP/src TOP/src/app2 TOP/loop/a":  "TOP/src TOP/src/app2 TOP/loop/a",
		"~/other $HOME/src / /dev/stdout":  "~/other $HOME/src / /dev/stdout",
	} {
		if got := m.Text(strings.ReplaceAll(text, "TOP", top)); got != strings.ReplaceAll(want, "TOP", top) {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestDirectoryIsInTheCopyOrRefused(t *testing.T) {
	top := testenv.Dir(t)
	testenv.Sh(t, top, `mkdir -p live/pkg live/swapped copy/pkg other
		ln -s live link; ln -s ../live/swapped copy/swapped; ln -s live replaced`)
	scratch := func(root string) *executorv1.Scratch {
		return &executorv1.Scratch{LiveRoot: top + "/live", Root: top + "/" + root}
	}
	for _, dir := range []string{"live/pkg", "link/pkg", "copy/pkg"} {
		if got, err := Directory(scratch("copy"), top+"/"+dir); got != top+"/copy/pkg" {
			t.Errorf("%s leads to %q, %v", dir, got, err)
		}
	}
	for _, refused := range []struct{ root, dir string }{
		{root: "copy", dir: "other"},
		{root: "copy", dir: "live/swapped"},
		{root: "replaced", dir: "live"},
		{root: "live", dir: "live"},
		{root: ".", dir: "live"},
	} {
		if got, err := Directory(scratch(refused.root), top+"/"+refused.dir); !apierr.Is(err, apierr.Forbidden) {
			t.Errorf("%+v leads to %q, %v", refused, got, err)
		}
	}
	if got, err := Directory(new(executorv1.Scratch), top+"/live"); !apierr.Is(err, apierr.InvalidArgument) {
		t.Errorf("an empty scratch copy leads to %q, %v", got, err)
	}
}
