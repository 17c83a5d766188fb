package settings

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func TestAnEmptyRequestBecomesAWholeOne(t *testing.T) {
	r := newResolver(t, "agent: cmd:mine\ngate: make\nsetup: make deps\nallow: [ls]\n")
	const agent = `agent {name: "cmd:mine" command_line: "mine" stall_timeout {seconds: 1800}}
		permissions {level: PERMISSION_LEVEL_EDITS allowed_commands: "ls"}`
	wantMessage(t, testenv.Must(r.Task(t.Context(), TaskRequest{}))(t), `
		sources {repository: "/src/shop" base: "HEAD" mode: SOURCE_MODE_WORKTREE setup {line: "make deps"}}
		spec {`+agent+`
			terminal_step: "done"
			gate {line: "make" timeout {seconds: 1800}}
			recovery {
				fixer {agent {`+agent+` timeout {seconds: 1800}}}
				max_attempts: 3
				confirm_timeout {seconds: 86400}
			}
		}`)
}

func TestTheRequestWinsAndThenTheVariableAndThenTheFile(t *testing.T) {
	const file = `
agent: claude
model: opus
gate: make
host: build
hosts: {build: {address: "ssh://build"}}
repositories:
  /src/shop/web: {gate: pnpm test}
  /src/shop: {setup: make deps}
`
	model := func(req *launchv1.StartTaskRequest) string { return req.GetSpec().GetAgent().GetModel() }
	gate := func(req *launchv1.StartTaskRequest) string { return req.GetSpec().GetGate().GetLine() }
	host := func(req *launchv1.StartTaskRequest) string { return req.GetSpec().GetHost() }
	setup := func(req *launchv1.StartTaskRequest) string { return req.GetSources()[0].GetSetup().GetLine() }
	gateTimeout := func(req *launchv1.StartTaskRequest) string {
		return req.GetSpec().GetGate().GetTimeout().AsDuration().String()
	}
	for name, c := range map[string]struct {
		req      TaskRequest
		variable string
		read     func(*launchv1.StartTaskRequest) string
		want     string
	}{
		"the file's model":     {read: model, want: "opus"},
		"the variable's model": {variable: "RECOUP_MODEL=haiku", read: model, want: "haiku"},
		"the file's host":      {read: host, want: "ssh://build"},
		"the variable's host":  {variable: "RECOUP_HOST=other", read: host, want: "other"},
		"the variable's gate":  {variable: "RECOUP_GATE=true", read: gate, want: "true"},
		"the variable's limit": {variable: "RECOUP_GATE_TIMEOUT=5s", read: gateTimeout, want: "5s"},
		"the repository's own": {read: setup, want: "make deps"},
		"the directory's gate": {req: TaskRequest{Directory: new("web")}, read: gate, want: "pnpm test"},
		"the request's model": {
			req:      TaskRequest{Agent: AgentRequest{Model: new("sonnet")}},
			variable: "RECOUP_MODEL=haiku", read: model, want: "sonnet",
		},
		"an empty model sets the variable aside": {
			req:      TaskRequest{Agent: AgentRequest{Model: new("")}},
			variable: "RECOUP_MODEL=haiku", read: model, want: "opus",
		},
		"another agent does not get the file's model": {
			req:  TaskRequest{Agent: AgentRequest{Name: new("codex")}},
			read: model, want: "",
		},
		"an empty gate is none": {
			req:      TaskRequest{Gate: new("")},
			variable: "RECOUP_GATE=true", read: gate, want: "",
		},
		"an empty set-up is none": {
			req:  TaskRequest{Sources: SourcesRequest{Setup: new("")}},
			read: setup, want: "",
		},
		"a linked worktree has its repository's settings": {
			req:  TaskRequest{Sources: SourcesRequest{Repositories: []string{"../shop-fix"}}},
			read: setup, want: "make deps",
		},
		"a linked checkout is not set up": {
			req:  TaskRequest{Sources: SourcesRequest{Mode: materializerv1.SourceMode_SOURCE_MODE_LOCAL}},
			read: setup, want: "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newResolver(t, file, strings.Fields(c.variable)...)
			if got := c.read(testenv.Must(r.Task(t.Context(), c.req))(t)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAMistakeIsBlamedOnItsField(t *testing.T) {
	for want, req := range map[Field]TaskRequest{
		FieldAgent:       {Agent: AgentRequest{Name: new("nosuch")}},
		FieldPermissions: {Agent: AgentRequest{Permissions: new("some")}},
		FieldRepository:  {Sources: SourcesRequest{Repositories: []string{".#a b"}}},
		FieldFolder:      {Sources: SourcesRequest{Folders: []string{""}}},
		FieldPullRequest: {Sources: SourcesRequest{PullRequest: "12"}},
		FieldDirectory:   {Directory: new("../other")},
		FieldAllowSource: {AllowedSources: []string{"/missing"}},
		FieldGate:        {Gate: new(""), Policy: PolicyRequest{With: "fix"}},
		FieldLLM:         {Policy: PolicyRequest{With: "fix", LLM: "deepseek"}},
		FieldReviewAgent: {Policy: PolicyRequest{ReviewWith: "look", ReviewAgent: "codex"}},
		FieldAttempts:    {Policy: PolicyRequest{Attempts: new(int32(0))}},
		FieldLabel:       {Labels: []string{"a=1", "a=2"}},
		FieldDeadline:    {Deadline: "-1h"},
		FieldRetention:   {Retention: new("3d")},
	} {
		_, err := newResolver(t, "agent: claude\ngate: make\n").Task(t.Context(), req)
		blamed, ok := errors.AsType[*FieldError](err)
		if !ok || blamed.Field != want || !apierr.Is(err, apierr.InvalidArgument) {
			t.Errorf("%s: got %#v (%v)", want, blamed, err)
		}
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	for _, name := range []string{"RECOUP_ATTEMPTS", "RECOUP_GATE_TIMEOUT", "RECOUP_STALL_TIMEOUT"} {
		_, err := newResolver(t, "agent: claude\ngate: make\n", name+"=many").Task(t.Context(), TaskRequest{})
		if !apierr.Is(err, apierr.InvalidArgument) || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnAllowedPathHasItsLinksResolved(t *testing.T) {
	const url = "https://example.com/acme/*"
	req := TaskRequest{AllowedSources: []string{"/link-to-src", "web", url}}
	got := testenv.Must(newResolver(t, "agent: claude").Task(t.Context(), req))(t).GetSpec().GetAllowedSources()
	if want := []string{"/src", "/src/shop/web", url}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPullRequestIsWorkedOnInThisCloneOfIt(t *testing.T) {
	const pr = "https://example.com/acme/shop/pull/7"
	for remote, want := range map[string]string{
		"git@example.com:acme/shop.git":  "/src/shop",
		"git@example.com:acme/other.git": "https://example.com/acme/shop",
	} {
		r := newResolver(t, "")
		r.Disk = fakeDisk{workDir: "/src/shop", remotes: []string{remote}}
		got := testenv.Must(r.Sources(t.Context(), SourcesRequest{PullRequest: pr}))(t)
		if len(got) != 1 || got[0].GetRepository() != want || got[0].GetPullRequest() != pr {
			t.Errorf("with the remote %s: got %v, want %s", remote, got, want)
		}
	}
	req := SourcesRequest{Repositories: []string{".", "../api"}, PullRequest: pr}
	got := testenv.Must(newResolver(t, "").Sources(t.Context(), req))(t)
	if got[0].GetPullRequest() != pr || got[1].GetPullRequest() != "" {
		t.Errorf("only the first repository has the pull request, but got %v", got)
	}
}

func TestADeadlineIsADurationOrATime(t *testing.T) {
	now := time.Date(2030, 1, 31, 16, 30, 0, 0, time.UTC)
	for _, given := range []string{"30m", "2030-01-31T17:00:00Z", "2030-01-31T18:00:00+01:00"} {
		if got, err := parseDeadline(given, now); err != nil || !got.AsTime().Equal(now.Add(30*time.Minute)) {
			t.Errorf("%s: got %v, %v", given, got.AsTime(), err)
		}
	}
	for _, given := range []string{"0s", "2030-01-31T16:00:00Z", "tomorrow"} {
		if _, err := parseDeadline(given, now); err == nil {
			t.Errorf("%s was taken", given)
		}
	}
}
