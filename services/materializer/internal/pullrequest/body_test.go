package pullrequest

import (
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/testenv"
)

func TestFill(t *testing.T) {
	for template, want := range map[string]string{
		"":                              "WORK\nCHECKS",
		"- [ ] Signed":                  "WORK\nCHECKS\n- [ ] Signed",
		"# Summary\n\n- [ ] Signed":     "# Summary\n\nWORK\nCHECKS\n- [ ] Signed",
		"## Test plan\n## What changed": "## Test plan\n\nCHECKS\n## What changed\n\nWORK",
		"<!--\n# Summary\n-->\n# Tests": "WORK\n<!--\n# Summary\n-->\n# Tests\n\nCHECKS",
	} {
		if got := fill(template, "WORK\n", "CHECKS\n"); got != want {
			t.Errorf("%q became %q, want %q", template, got, want)
		}
	}
}

func TestReadTemplate(t *testing.T) {
	for script, want := range map[string]string{
		"echo other >README.md":                  "",
		"echo top >pull_request_template.md":     "top",
		"ln -s /etc/hosts PULL_REQUEST_TEMPLATE": "",
		"mkdir docs .github; echo docs >docs/pull_request_template.md; echo hub >.github/Pull_Request_Template.md": "hub",
	} {
		g := git.New(proc.Standalone(), testenv.Env(), testenv.Repo(t, script))
		if got, err := readTemplate(t.Context(), g, "HEAD"); got != want || err != nil {
			t.Errorf("after %q it read %q (%v), want %q", script, got, err, want)
		}
	}
}
