package permission_test

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	"github.com/recoup/recoup/services/executor/internal/permission"
)

func TestAnOfferCoversItsCommandAndNothingRisky(t *testing.T) {
	dir := testenv.Dir(t)
	for line, want := range map[string]string{
		"go test ./...":                        "go test *",
		"cd " + dir + " && go vet | tail -n 3": "go vet *, tail *",
		"/bin/bash -lc 'npm run lint -- -q'":   "npm run lint *",
		"python3 -m pytest -x":                 "python3 -m pytest *",
		"gh pr view 1":                         "gh pr view *",
		"aws s3 ls":                            "aws s3 ls *",
		"gh pr merge 1":                        "",
		"git remote -v":                        "",
		"cd sub && ls":                         "ls *",
		"cd sub && cd out && ls":               "",
		"cd sub && sh -c 'cd out && ls'":       "",
		"cd sub/o* && ls":                      "",
		"make":                                 "make",
		"python3 -c 'print(1)'":                "",
		"uv run python x.py":                   "",
		"go test && rm -rf build":              "",
		"git push origin main":                 "",
		"git -c core.pager=x log":              "",
		"go test >out":                         "",
		"go test $(cat list)":                  "",
		"cd / && go test":                      "",
		"go '*'":                               "",
		"'*' x":                                "",
	} {
		p := permission.Policy{Layout: in(dir)}
		p.Rules = p.Offer(line)
		if got := strings.Join(p.Rules, ", "); got != want {
			t.Errorf("for %s the offer is %q, want %q", line, got, want)
		}
		if want != "" && p.Decide(&commonv1.ToolCall{Command: line}) != permission.Allow {
			t.Errorf("%q does not cover %s", want, line)
		}
		if p.Decide(&commonv1.ToolCall{Command: line + "; rm x"}) != permission.Ask {
			t.Errorf("%q covers more than it showed", want)
		}
	}
}
