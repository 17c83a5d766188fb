package settings

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestAFileAsPeopleSaveIt(t *testing.T) {
	const clean = "agent: mine\nagents:\n  mine:\n    command: my-agent\n    login_hint: Ask.\n"
	want := testenv.Must(parse([]byte(clean)))(t)
	for name, text := range map[string]string{
		"CRLF and a BOM": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"other spelling": strings.NewReplacer("agent:", "Agent:", "login_hint", "LOGIN-HINT").Replace(clean),
	} {
		if got, err := parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if agent := want.Agent("Mine"); agent.GetCommandLine() != "my-agent" || agent.GetLoginHint() != "Ask." {
		t.Errorf("the agent is %v", agent)
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"agents:\n  a:\n    comand: x\n": `line 3: there is no key "comand"`,
		"allow: [a]\ngate: [b]\n":        "line 2",
		"repositories:\n  $HOME/a: {}\n": `line 2: "$HOME/a" would match no repository`,
		"version: 2\n":                   "version 2",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheNearestRepositoryWins(t *testing.T) {
	dir := testenv.Dir(t)
	file := &File{
		Defaults: Defaults{Agent: "claude", Model: "opus", Gate: "make", Allow: []string{"ls *"}},
		Repositories: map[string]Defaults{
			dir:                        {Agent: "codex", Gate: "make check"},
			filepath.Join(dir, "web"):  {Gate: "pnpm test", Allow: []string{"pnpm *"}},
			filepath.Join(dir, "web2"): {Gate: "false"},
		},
	}
	want := Defaults{Agent: "codex", Gate: "pnpm test", Allow: []string{"ls *", "pnpm *"}}
	resolver := Resolver{File: file, Disk: fakeDisk{}}
	if got := resolver.Defaults(t.Context(), filepath.Join(dir, "web", "src")); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
