package environ_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
)

func TestEditsMakeCopies(t *testing.T) {
	env := environ.Env{"A=1", "AB=2", "A=x=3", "RECOUP_TOKEN=t", "RECOUP_READ_TOKEN=r", "RECOUP_DB=d"}
	original := slices.Clone(env)
	for _, test := range []struct{ got, want environ.Env }{
		{env.ForChild(), environ.Env{"A=1", "AB=2", "A=x=3"}},
		{env[:3].Without("A"), environ.Env{"AB=2"}},
		{env[:3].With("A=", "C=4"), environ.Env{"AB=2", "A=", "C=4"}},
	} {
		if !slices.Equal(test.got, test.want) {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
	if !slices.Equal(env, original) {
		t.Errorf("the original became %q", env)
	}
	if got := env.Get("A"); got != "x=3" {
		t.Errorf("of two values, Get gave %q", got)
	}
	if environ.Env(nil).ForChild() == nil {
		t.Error("with nil, a child would inherit every variable")
	}
}

func TestLookPathSearchesTheCallersPathFromItsDirectory(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir plain bin; touch plain/tool bin/tool here; chmod +x bin/tool here")
	env := environ.Env{"PATH=" + filepath.Join(dir, "plain") + string(filepath.ListSeparator) + "bin"}
	for program, want := range map[string]string{"tool": "bin/tool", "./here": "here", "here": "", "sh": "", "./bin": ""} {
		got, err := env.LookPath(program, dir)
		if want == "" && !errors.Is(err, exec.ErrNotFound) || want != "" && got != filepath.Join(dir, want) {
			t.Errorf("LookPath(%q) = %q, %v; want %q", program, got, err, want)
		}
	}
}
