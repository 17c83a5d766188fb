package settings

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestTheGateOfAFix(t *testing.T) {
	for want, words := range map[string][]string{
		`line: "make"`:                  nil,
		`line: "a && b"`:                {"a && b"},
		`argv: ["go", "test"]`:          {"go", "test"},
		`argv: ["env", "CI=1", "make"]`: {"CI=1", "make"},
	} {
		req := FixRequest{Gate: words, Policy: PolicyRequest{With: "fix"}, Paths: []string{"web"}}
		got := testenv.Must(newResolver(t, "gate: make").Fix(t.Context(), req))(t)
		wantMessage(t, got.GetTarget(), `directory: "/src/shop" paths: "/src/shop/web" gate {timeout {seconds: 1800} `+want+`}`)
	}
}

func TestAFixHasOneFixer(t *testing.T) {
	gate := []string{"make"}
	for want, req := range map[string]FixRequest{
		"name the check": {Policy: PolicyRequest{With: "fix"}},
		"choose a fixer": {Gate: gate},
		"--agent and --with do not go together": {
			Gate: gate, Agent: AgentRequest{Name: new("claude")}, Policy: PolicyRequest{With: "fix"},
		},
		"write --llm deepseek:flash": {
			Gate: gate, Agent: AgentRequest{Model: new("flash")}, Policy: PolicyRequest{LLM: "deepseek"},
		},
	} {
		if _, err := newResolver(t, "").Fix(t.Context(), req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	r := newResolver(t, "", "RECOUP_AGENT=claude")
	got := testenv.Must(r.Fix(t.Context(), FixRequest{Gate: gate, Policy: PolicyRequest{With: "fix"}}))(t)
	wantMessage(t, got.GetPolicy().GetFixer(), `command {line: "fix" timeout {seconds: 1800}}`)
}

func TestAReviewersKeyDoesNotGoToTheFixersURL(t *testing.T) {
	const file = "llms: {office: {url: 'https://llm.example.com/v1', model: big, key_variable: OFFICE_KEY}}"
	policy := PolicyRequest{LLM: "qwen:7b", LLMURL: new("https://mine.example.com/v1"), ReviewLLM: "office:small"}
	got := testenv.Must(newResolver(t, file).Fix(t.Context(), FixRequest{Gate: []string{"make"}, Policy: policy}))(t)
	wantMessage(t, got.GetPolicy().GetFixer().GetLlm().GetModel(),
		`name: "qwen:7b" model: "qwen:7b" base_url: "https://mine.example.com/v1"`)
	wantMessage(t, got.GetPolicy().GetReviewer().GetLlm().GetModel(),
		`name: "office" model: "small" base_url: "https://llm.example.com/v1" key_variable: "OFFICE_KEY"`)
}

func TestAnEditorsAgentIsNotMadeToAsk(t *testing.T) {
	agent := testenv.Must(newResolver(t, "agents: {opencode: {model: mine}}").File.EditorAgent("opencode"))(t)
	if len(agent.GetDefaultEnv()) > 0 || agent.GetModel() != "mine" || agent.GetNpmPackage() == "" {
		t.Errorf("got %v", agent)
	}
}
