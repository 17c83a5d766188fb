package fingerprint

import (
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
)

func TestOnlyWhatTheWorkGoesByChangesTheSum(t *testing.T) {
	for change, matters := range map[string]bool{
		"echo more >>bin/install":                             true,
		"echo more >>argument":                                true,
		"echo more >>input":                                   true,
		"echo more >>elsewhere/deep/linked":                   true,
		"touch settings/new":                                  true,
		"rm argument":                                         true,
		"chmod +x argument":                                   true,
		`echo '{"servers": 2, "starts": 1}' >state.json`:      true,
		`echo '{"servers": 1, "starts": 222}' >state.json`:    false,
		"echo more >>output":                                  false,
		"mkdir settings/empty; echo unrelated >bin/unrelated": false,
	} {
		t.Run(change, func(t *testing.T) {
			home := t.TempDir()
			testenv.Sh(t, home, `mkdir -p bin settings elsewhere/deep; touch bin/install argument input output elsewhere/deep/linked
				chmod +x bin/install; ln -s ../elsewhere settings/link; ln -s . settings/loop; echo '{"servers": 1, "starts": 1}' >state.json`)
			sum := func() Sum {
				b := New()
				b.Command(`true && install ~/argument <"$HOME/input" >>$HOME/output`, environ.Env{"HOME=" + home, "PATH=" + filepath.Join(home, "bin")})
				b.Files(filepath.Join(home, "settings"))
				b.JSONKeys(filepath.Join(home, "state.json"), "servers")
				return b.Sum()
			}
			before := sum()
			testenv.Sh(t, home, change)
			if changed := sum() != before; changed != matters {
				t.Errorf("changed = %v, want %v", changed, matters)
			}
		})
	}
}

func TestVariablesCountButForAShellsOwn(t *testing.T) {
	sum := func(env environ.Env) Sum {
		b := New()
		b.Variables(env)
		return b.Sum()
	}
	env := environ.Env{"A=1", "B=2", "OLDPWD=/a"}
	if sum(env) != sum(environ.Env{"B=2", "SHLVL=2", "A=1"}) {
		t.Error("their order, or a shell's own, has changed the sum")
	}
	if sum(env) == sum(env.With("B=3")) || sum(env) == sum(env.Without("B")) {
		t.Error("a changed variable has left the sum as it was")
	}
}
