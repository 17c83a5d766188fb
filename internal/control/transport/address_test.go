package transport

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"ssh://me@box:2222":              "ssh://me@box:2222",
		"ssh://box/?binary=/opt/recoup":  "ssh://box",
		"docker://dev":                   "docker://dev",
		"docker://?image=node:22#task-1": "docker://recoup-task-1, of the image node:22",
	} {
		if got := Describe(address); got != want {
			t.Errorf("%s is described as %s, want %s", address, got, want)
		}
	}
}

func TestNoPartOfAnAddressPassesForAnOptionOrIsRepeated(t *testing.T) {
	for _, address := range []string{
		"ssh://-oProxyCommand=x", "ssh://-x@box", "ssh://me:secret@box", "ssh://box/path", "ssh://box?image=node", "ssh://",
		"docker://-x", "docker://me@dev", "docker://?image=--privileged", "docker://dev?image=node", "http://box", "ssh://me:secret@[",
	} {
		if _, err := Parse(address, "task"); !apierr.Is(err, apierr.InvalidArgument) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestAScriptSurvivesTheFarSidesShell(t *testing.T) {
	argv := testenv.Must(Parse("ssh://box", ""))(t).shell(`printf %s "it's \$HOME"`)
	// ssh hands its last argument to the login shell.
	got := testenv.Must(exec.CommandContext(t.Context(), testenv.Need(t, "sh"), "-c", argv[len(argv)-1]).Output())(t)
	if string(got) != "it's $HOME" {
		t.Errorf("it printed %q", got)
	}
}
