package agents_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/agents"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func resolve(t *testing.T, given *commonv1.Agent) *commonv1.Agent {
	t.Helper()
	agent, err := agents.Resolve(given)
	if err != nil {
		t.Fatalf("Resolve(%v): %v", given, err)
	}
	return agent
}

func TestResolve(t *testing.T) {
	line := &commonv1.Agent_CommandLine{CommandLine: "my-agent --acp"}
	pkg := &commonv1.Agent_NpmPackage{NpmPackage: "@a/b@1.2.3"}
	for _, c := range []struct{ given, want *commonv1.Agent }{
		{&commonv1.Agent{Name: "cmd:my-agent --acp"}, &commonv1.Agent{Name: "cmd:my-agent --acp", Program: line}},
		{&commonv1.Agent{Name: "npm:@a/b@1.2.3", Model: "large"}, &commonv1.Agent{Name: "npm:@a/b@1.2.3", Program: pkg, Model: "large"}},
		{&commonv1.Agent{Program: pkg}, &commonv1.Agent{Name: "@a/b@1.2.3", Program: pkg}},
		// With a program, a profile's name is only a label.
		{&commonv1.Agent{Name: "claude", Program: line}, &commonv1.Agent{Name: "claude", Program: line}},
	} {
		if got := resolve(t, c.given); !proto.Equal(got, c.want) {
			t.Errorf("Resolve(%v) = %v, want %v", c.given, got, c.want)
		}
	}
}

func TestResolveSaysWhatToWrite(t *testing.T) {
	for name, want := range map[string]string{
		"":             "claude, codex, gemini, opencode",
		"clod":         `no agent "clod"`,
		"cmd:":         "cmd:COMMAND",
		"npm:":         "name@1.2.3",
		"npm:a@latest": "name@1.2.3",
	} {
		if _, err := agents.Resolve(&commonv1.Agent{Name: name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Resolve(%q): %v, want an error that says %q", name, err, want)
		}
	}
}

// Launch resolves an agent, and the executor resolves the result.
func TestResolvingTwiceChangesNothing(t *testing.T) {
	for _, name := range agents.Profiles() {
		once := resolve(t, &commonv1.Agent{Name: strings.ToUpper(name)})
		if twice := resolve(t, once); !proto.Equal(once, twice) || once.GetLoginHint() == "" {
			t.Errorf("%s is %v, and then %v", name, once, twice)
		}
	}
}

func TestAChoiceDoesNotChangeTheProfile(t *testing.T) {
	if got := resolve(t, &commonv1.Agent{Name: "claude", Mode: "plan"}).GetMode(); got != "plan" {
		t.Errorf("the mode is %q, want plan", got)
	}
	if got := resolve(t, &commonv1.Agent{Name: "claude"}).GetMode(); got != "default" {
		t.Errorf("the next task's mode is %q, want default", got)
	}
}

func TestParsePackage(t *testing.T) {
	for _, want := range []agents.Package{
		{Name: "a", Version: "0.0.0"}, {Name: "@scope/a.b_c-d", Version: "10.20.30"},
		{Name: "JSONStream", Version: "1.3.5"}, {Name: strings.Repeat("a", 214), Version: "1.0.0"},
	} {
		if got, err := agents.ParsePackage(want.String()); err != nil || got != want {
			t.Errorf("ParsePackage(%q) = %v, %v", want, got, err)
		}
	}
	for _, spec := range []string{
		"", "a", "a@", "@1.2.3", "@scope@1.2.3", "a@latest", "a@^1.2.3", "a@1.2", "a@1.2.x", "a@v1.2.3", "a@01.2.3",
		"a@1.2.3-rc.1", "a@1.2.3+build", "a@1.2.3\n", " a@1.2.3", "a@npm:b@1.2.3", "a@9007199254740992.0.0",
		"-a@1.2.3", "../a@1.2.3", "@scope/../a@1.2.3", "owner/repo@1.2.3", "file:a@1.2.3", "a.tgz@1.2.3", "a.TAR.GZ@1.2.3",
		strings.Repeat("a", 215) + "@1.0.0",
	} {
		if got, err := agents.ParsePackage(spec); err == nil {
			t.Errorf("ParsePackage(%q) = %v, want an error", spec, got)
		}
	}
}
