// Package transcript runs scenarios that are kept as text files.
//
// A line that begins with "> " is a command, and the lines below it are what it must print.
// Blank lines, and those that begin with "#", are comments. With -update, the test writes
// what was printed into the file instead, to be read over as a diff.
package transcript

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata with what they print now")

// Interpreter runs one command, given as its words, and returns the lines that it prints.
type Interpreter func(words []string) []string

// Run runs each testdata/*.txt as a subtest, with an interpreter of its own.
func Run(t *testing.T, begin func(*testing.T) Interpreter) {
	paths := testenv.Must(filepath.Glob("testdata/*.txt"))(t)
	if len(paths) == 0 {
		t.Fatal("there is no transcript in testdata")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := strings.ReplaceAll(string(testenv.Must(os.ReadFile(path))(t)), "\r\n", "\n")
			got := replay(want, begin(t))
			if *update {
				testenv.Must(0, os.WriteFile(path, []byte(got), 0o644))(t)
			} else if got != want {
				t.Errorf("%s has changed; run with -update and read the diff. It now goes:\n%s", path, got)
			}
		})
	}
}

func replay(text string, interpret Interpreter) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		command, isCommand := strings.CutPrefix(line, "> ")
		if isCommand || line == "\n" || strings.HasPrefix(line, "#") {
			out.WriteString(line)
		}
		if isCommand {
			for _, printed := range interpret(strings.Fields(command)) {
				out.WriteString(printed + "\n")
			}
		}
	}
	return out.String()
}
