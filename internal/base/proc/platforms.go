package proc

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
)

// What each system needs worked out is here, and is built on all of them, so that it can be tested on any.

// hasTag reports whether variables, each ended by NUL, have a tag that begins with prefix.
func hasTag(variables []byte, prefix string) bool {
	needle := []byte("\x00" + TagVariable + "=" + prefix)
	return bytes.Contains(variables, needle) || bytes.HasPrefix(variables, needle[1:])
}

// variablesInProcArgs reads macOS's kern.procargs2: the number of arguments, the program's path,
// some padding, the arguments, and the variables. An argument must not pass for one of those.
func variablesInProcArgs(raw []byte) []byte {
	const countSize = 4
	if len(raw) < countSize {
		return nil
	}
	nul := []byte{0}
	_, rest, _ := bytes.Cut(raw[countSize:], nul)
	rest = bytes.TrimLeft(rest, "\x00")
	for n := binary.NativeEndian.Uint32(raw); n > 0 && len(rest) > 0; n-- {
		_, rest, _ = bytes.Cut(rest, nul)
	}
	return rest
}

// findShell returns Windows's sh. Git for Windows brings one, but by default puts only git on PATH.
func findShell(lookPath func(string) (string, error)) string {
	git, gitErr := lookPath("git")
	if _, err := lookPath("sh"); err == nil || gitErr != nil {
		return "sh"
	}
	// That git is in cmd, or in mingw64/bin.
	for _, up := range []string{"..", "../.."} {
		if path, err := lookPath(filepath.Join(filepath.Dir(git), up, "bin", "sh")); err == nil {
			return path
		}
	}
	return "sh"
}
