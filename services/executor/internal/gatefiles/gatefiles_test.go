package gatefiles

import (
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

func TestFind(t *testing.T) {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, `
		echo '{"scripts": {"test": "npm run inner && npm test", "inner": "node ci/check", "start": "node other"}}' >package.json
		printf 'all: lint\r\nlint: all\r\n\t@ci/check --fast\r\nbuild:\r\n\tsh other\r\n' >Makefile`)
	for gate, want := range map[string]bool{
		"./ci/check":                      true,
		"cd ci && bash -e check":          true,
		`sh -c "python3 ci/check --fast"`: true,
		`"$ROOT/ci/check"`:                true,
		"lint --config=ci/check .":        true,
		"make -f ci/check":                true,
		"make -j2":                        true,
		"pnpm test":                       true,
		"make build":                      false,
		"npm start":                       false,
		"grep -q ok ci/check":             false,
		"node --check ci/check":           false,
		"./recheck":                       false,
	} {
		script, ends := "/src/ci/check", Find(gate, dir)
		if got := slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(script, end) }); got != want {
			t.Errorf("the gate %s runs %q", gate, ends)
		}
	}
}
