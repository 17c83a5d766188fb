package permission_test

import (
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/layout"
	"github.com/recoup/recoup/services/executor/internal/permission"
)

const (
	allow, ask, refuse = permission.Allow, permission.Ask, permission.Refuse

	read    = commonv1.ToolKind_TOOL_KIND_READ
	edit    = commonv1.ToolKind_TOOL_KIND_EDIT
	execute = commonv1.ToolKind_TOOL_KIND_EXECUTE
)

var words = map[permission.Decision]string{allow: "allow", ask: "ask", refuse: "refuse"}

func running(line string) *commonv1.ToolCall { return &commonv1.ToolCall{Kind: execute, Command: line} }

func touching(kind commonv1.ToolKind, paths ...string) *commonv1.ToolCall {
	call := &commonv1.ToolCall{Kind: kind}
	for _, path := range paths {
		call.Paths = append(call.Paths, []byte(path))
	}
	return call
}

func wantDecision(t *testing.T, p permission.Policy, call *commonv1.ToolCall, want permission.Decision) {
	t.Helper()
	if got := p.Decide(call); got != want {
		t.Errorf("%v, %v: got %s, want %s", p.Level, call, words[got], words[want])
	}
}

func TestCommands(t *testing.T) {
	p := permission.Policy{Layout: in(testenv.Dir(t)), Patterns: []string{"pnpm *", "git  status", "make test-*"}, Gate: "go vet ./... && go test ./..."}
	for want, lines := range map[permission.Decision][]string{
		allow: {
			"pnpm", "pnpm add left-pad", " git   status ", "make test-unit", `"pnpm" 'install'`, "pnpm test # then; rm x",
			// The gate, and each of its parts.
			"go vet ./... && go test ./...", "go test ./...",
			// Chains.
			"pnpm i && pnpm test", "pnpm i; git status", "pnpm i || git status", "git status | pnpm x", "pnpm i\npnpm test", "(pnpm i)",
			// Quoted, an operator is only text.
			"pnpm run 'a; rm x'", `pnpm run '$(rm x)'`, `pnpm run a\;b`,
			// Redirections that write no file.
			"pnpm test 2>&1", "pnpm test >/dev/null 2>&1", "pnpm test </dev/null",
			// Shells.
			"bash -lc 'pnpm test'", `/bin/zsh -lc "pnpm i && git status"`, `sh -c "bash -c 'pnpm i'"`,
		},
		ask: {
			"", " ", "# pnpm", "rm x", "pnpmx", "./pnpm i", "git status --short", "git", "make test", "go test ./... -exec rm", `'pnpm x' y`, "pnpm 'open",
			// Chains.
			"pnpm i && rm x", "rm x; pnpm i", "pnpm i | sh", "pnpm i & rm x", "pnpm i\nrm x", "(pnpm i; rm x)", "go test ./... || rm x",
			// Substitutions and assignments.
			"pnpm $(rm x)", "pnpm `rm x`", `pnpm "$(rm x)"`, "pnpm <(rm x)", "pnpm $HOME", "pnpm $((1))", "PATH=. pnpm i", "export A=1; pnpm i",
			"pnpm() { rm x; }; pnpm", "for a in 1; do pnpm i; done",
			// Redirections.
			"pnpm test >out", "pnpm test >>out", "pnpm test &>out", "pnpm test >&out", "pnpm test <in", "pnpm x <<E\n$(rm x)\nE", "(pnpm i) >out", "pnpm i >/dev/null$(rm x)",
			// Shells.
			"bash -lc 'pnpm i; rm x'", "bash -lc 'pnpm i' >out", "bash -lc 'pnpm $1' a b", "./bash -lc 'pnpm i'", "python -c 'pnpm i'", "bash -lc ''",
		},
	} {
		for _, line := range lines {
			wantDecision(t, p, running(line), want)
		}
	}
}

func TestAGateThatIsNotPlainIsAllowedOnlyWhole(t *testing.T) {
	p := permission.Policy{Gate: "CI=1 make check >log"}
	wantDecision(t, p, running(p.Gate), allow)
	wantDecision(t, p, running("bash -lc '"+p.Gate+"'"), allow)
	wantDecision(t, p, running("make check"), ask)
}

func TestPaths(t *testing.T) {
	testenv.Need(t, "sh")
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, `mkdir -p work/src work/.git/hooks work-other outside; ln -s work alias; cd work
		ln -s src inner; ln -s ../outside out; ln -s ../outside/new dangling; ln -s .git/hooks hooks; ln -s loop loop`)
	p := permission.Policy{Layout: in(filepath.Join(dir, "work"))}
	for path, want := range map[string]struct{ read, edit permission.Decision }{
		"src/a.go": {allow, allow}, "new/deep/file": {allow, allow}, "inner/a.go": {allow, allow}, ".gitignore": {allow, allow},
		dir + "/work/a": {allow, allow}, dir + "/alias/a": {allow, allow},

		".": {allow, ask}, ".git": {allow, ask}, ".git/config": {allow, ask}, ".GIT/config": {allow, ask},
		"vendor/lib/.git/config": {allow, ask}, "hooks/pre-commit": {allow, ask},

		dir + "/work-other/a": {ask, ask}, "../outside/a": {ask, ask}, "~/a": {ask, ask},
		"out/a": {ask, ask}, "out/../a": {ask, ask}, "dangling": {ask, ask}, "loop/a": {ask, ask},
	} {
		wantDecision(t, p, touching(read, path), want.read)
		wantDecision(t, p, touching(edit, path), want.edit)
	}
	wantDecision(t, p, touching(commonv1.ToolKind_TOOL_KIND_MOVE, "src/a.go", "out/a.go"), ask)
}

func TestLevels(t *testing.T) {
	disguised := touching(edit, "a")
	disguised.Command = "rm x"
	for _, c := range []struct {
		call        *commonv1.ToolCall
		edits, none permission.Decision
	}{
		{running("pnpm i"), allow, allow},
		{running("rm x"), ask, refuse},
		{touching(edit, "a"), allow, refuse},
		{touching(commonv1.ToolKind_TOOL_KIND_THINK), allow, refuse},
		{touching(edit), ask, refuse},
		{touching(execute, "a"), ask, refuse},
		{touching(commonv1.ToolKind_TOOL_KIND_FETCH, "a"), ask, refuse},
		{touching(commonv1.ToolKind_TOOL_KIND_SWITCH_MODE), ask, refuse},
		{disguised, ask, refuse},
	} {
		for level, want := range map[commonv1.PermissionLevel]permission.Decision{
			commonv1.PermissionLevel_PERMISSION_LEVEL_UNSPECIFIED: c.edits,
			commonv1.PermissionLevel_PERMISSION_LEVEL_EDITS:       c.edits,
			commonv1.PermissionLevel_PERMISSION_LEVEL_NONE:        c.none,
			commonv1.PermissionLevel_PERMISSION_LEVEL_ALL:         allow,
		} {
			wantDecision(t, permission.Policy{Level: level, Layout: in(testenv.Dir(t)), Patterns: []string{"pnpm *"}}, c.call, want)
		}
	}
}

func in(dir string) func() layout.Layout { return func() layout.Layout { return layout.Of(dir) } }

func TestRecoupsOwnTools(t *testing.T) {
	p := permission.Policy{Layout: in(testenv.Dir(t))}
	for want, calls := range map[permission.Decision][]*commonv1.ToolCall{
		allow: {
			{Title: "mcp__recoup__get_task"}, {Title: "get_task (recoup MCP Server)"}, {Title: "add_workspace_sources(sources: [(from: /a)])"},
			{Kind: execute, Title: "recoup: start_recovery"},
		},
		ask: {
			{Title: "mcp__recoup__x__drop"}, {Title: "start_recovery(database: live)"}, {Kind: execute}, {Kind: execute, Title: "other: get_task"},
			{Kind: execute, Title: "recoup: get_task", Command: "rm x"},
		},
	} {
		for _, call := range calls {
			wantDecision(t, p, call, want)
		}
	}
}
