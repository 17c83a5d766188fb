package npmruntime

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/agents"
)

func TestScriptPolicy(t *testing.T) {
	pkg := agents.Package{Name: "@example/agent", Version: "1.2.3"}
	for name, c := range map[string]struct {
		user, global, variable string
		oldNPM                 bool
		approve                bool
		// blame is the setting that keeps the script from running.
		blame string
	}{
		"no rule":               {approve: true},
		"a rule in a comment":   {user: "; allow-scripts=other\n#ignore-scripts", approve: true},
		"an older npm":          {user: "allow-scripts=other", oldNPM: true},
		"listed":                {user: "allow-scripts = other, @example/agent ; mine\r\n"},
		"listed in an array":    {user: "allow-scripts[]=@example/agent@1.0.0 || 1.2.3\nallow-scripts[]=other"},
		"listed by a reference": {user: `allow-scripts="${MINE}"`, variable: "MINE=@example/agent"},
		"all are allowed":       {user: "allow-scripts=other\ndangerously-allow-all-scripts"},
		"another version":       {user: "allow-scripts=@example/agent@1.0.0", blame: "allow-scripts"},
		"an empty list":         {user: "allow-scripts=", blame: "allow-scripts"},
		"a global list":         {global: "allow-scripts=other", blame: "allow-scripts"},
		"a variable wins":       {user: "allow-scripts=@example/agent", variable: "NPM_CONFIG_ALLOW_SCRIPTS=other", blame: "allow-scripts"},
		"strict":                {user: "strict-allow-scripts=true", blame: "allow-scripts"},
		"ignored":               {global: "ignore-scripts=true", oldNPM: true, blame: "ignore-scripts"},
		"no longer ignored":     {user: "ignore-scripts=false", global: "ignore-scripts=true", approve: true},
	} {
		s := settings{NPMMajor: firstNPMToAsk}
		if c.oldNPM {
			s.NPMMajor--
		}
		for _, text := range []string{c.user, c.global} {
			path := filepath.Join(t.TempDir(), "npmrc")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			s.Files = append(s.Files, path)
		}
		got := scriptPolicyFor(pkg, s, environ.Env{c.variable})
		if got.approve != c.approve || (got.remedy == "") != (c.blame == "") || !strings.Contains(got.remedy, c.blame) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
