package gateoutput

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

func TestOnlyWhatAGateBuiltIsListed(t *testing.T) {
	const build = "mkdir -p out; echo more >>out/app"
	for name, c := range map[string]struct {
		// steps are scripts: the user's first, and then the gate's and the user's in turn.
		steps []string
		want  string
	}{
		"built":                     {[]string{"", build}, "out"},
		"built again":               {[]string{"", build, "", build}, "out"},
		"left alone by a later run": {[]string{"", build, "", "true"}, "out"},
		"beside the user's":         {[]string{"echo mine >a.log", "echo gate >b.log"}, "b.log"},
		"added to afterwards":       {[]string{"", build, "echo mine >out/notes"}, ""},
		"edited, then built again":  {[]string{"", build, "echo mine >>out/app", build}, ""},
		"the user's, rewritten":     {[]string{"echo mine >a.log", "sed -i s/mine/ours/ a.log"}, ""},
		"the user's, moved":         {[]string{"echo mine >a.log", "mkdir out; mv a.log out"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			repo := testenv.Repo(t, `printf 'out/\n*.log\n' >.gitignore`)
			layouts := testenv.Must(layout.Open(t.TempDir()))(t)
			testenv.Must(0, layouts.Adopt("task", &executorv1.Layout{Directory: repo, Sources: []*executorv1.SourceRoot{{Path: repo, Entry: repo}}}))(t)
			table := testenv.Must(Open(t.TempDir(), layouts))(t)
			g := git.New(proc.Standalone(), testenv.Env(), "")
			for i, script := range c.steps {
				done := func() {}
				if isGate := i%2 == 1; isGate {
					done = table.Watch(t.Context(), g, "task")
				}
				testenv.Sh(t, repo, script)
				done()
			}
			var got []string
			for _, path := range testenv.Must(table.List(t.Context(), g, "task"))(t) {
				got = append(got, filepath.Base(path))
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
