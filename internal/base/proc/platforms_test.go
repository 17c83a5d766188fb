package proc

import (
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestATagOnMacOSCountsOnlyAmongTheVariables(t *testing.T) {
	const tag = TagVariable + "=abc.1"
	procArgs := func(args, variables []string) []byte {
		raw := binary.NativeEndian.AppendUint32(nil, uint32(len(args)))
		return append(raw, "/bin/program\x00\x00\x00"+strings.Join(slices.Concat(args, variables), "\x00")+"\x00"...)
	}
	for name, c := range map[string]struct {
		raw  []byte
		want bool
	}{
		"the first variable":      {procArgs([]string{"node", "", "x"}, []string{tag, "A=1"}), true},
		"a later one":             {procArgs([]string{"node"}, []string{"A=1", tag}), true},
		"an argument":             {procArgs([]string{"grep", tag}, []string{"A=1"}), false},
		"within a value":          {procArgs([]string{"sh"}, []string{"A=" + tag}), false},
		"another's tag":           {procArgs([]string{"sh"}, []string{TagVariable + "=abd.1"}), false},
		"a process that has gone": {nil, false},
	} {
		if got := hasTag(variablesInProcArgs(c.raw), "abc."); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheShellOnWindowsIsFoundBesideGit(t *testing.T) {
	for _, c := range []struct {
		onPath map[string]string
		want   string
	}{
		{map[string]string{"sh": "/tools/sh", "git": "/Git/cmd/git"}, "sh"},
		{map[string]string{"git": "/Git/cmd/git"}, "/Git/bin/sh"},
		{map[string]string{"git": "/Git/mingw64/bin/git"}, "/Git/bin/sh"},
		{map[string]string{"git": "/MinGit/cmd/git"}, "sh"},
		{nil, "sh"},
	} {
		got := findShell(func(name string) (string, error) {
			if filepath.ToSlash(name) == "/Git/bin/sh" {
				return "/Git/bin/sh", nil
			} else if path, ok := c.onPath[name]; ok {
				return path, nil
			}
			return "", exec.ErrNotFound
		})
		if got != c.want {
			t.Errorf("with %v: got %s, want %s", c.onPath, got, c.want)
		}
	}
}
