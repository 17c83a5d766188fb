// Package fingerprint tells whether what some work went by has changed since, so that
// work which was done ahead of its task is used only if it would come out the same.
package fingerprint

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/recoup/recoup/internal/base/environ"
)

// maxEntries bounds the look into one folder, which may be a whole node_modules.
const maxEntries = 1000

// Sum is equal for equal inputs. It may be made of secrets, and so is never stored.
type Sum [sha256.Size]byte

// Builder takes in inputs. Their order matters.
type Builder struct{ hash hash.Hash }

// New returns a Builder that has taken in nothing.
func New() Builder { return Builder{sha256.New()} }

// Sum returns the fingerprint of all that has been added.
func (b Builder) Sum() Sum { return Sum(b.hash.Sum(nil)) }

// Text adds strings.
func (b Builder) Text(all ...string) {
	for _, text := range all {
		fmt.Fprintf(b.hash, "%d:%s", len(text), text)
	}
}

// Variables adds what a child would get, but for those that a shell changes by itself between two commands.
func (b Builder) Variables(env environ.Env) {
	b.Text(env.Umask().String())
	b.Text(slices.Sorted(slices.Values(env.Exported().Without("_", "OLDPWD", "PWD", "SHLVL")))...)
}

// Files adds the size, mode and time of each file, or of the files in each folder. It follows
// links, since settings are often linked from elsewhere. What is missing adds nothing.
func (b Builder) Files(paths ...string) {
	for _, top := range paths {
		queue := []string{top}
		for seen := 0; seen < min(len(queue), maxEntries); seen++ {
			path := queue[seen]
			info, err := os.Stat(path)
			if err != nil {
				continue
			}
			if !info.IsDir() {
				b.Text(path, fmt.Sprint(info.Size(), info.Mode(), info.ModTime().UnixNano()))
				continue
			}
			entries, _ := os.ReadDir(path) // The work cannot read such a folder either.
			for _, entry := range entries {
				queue = append(queue, filepath.Join(path, entry.Name()))
			}
		}
	}
}

// Matches is Files for the paths in a folder that match a pattern, which must be sound.
func (b Builder) Matches(dir, pattern string) {
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		b.Files(filepath.Join(dir, name))
	}
}

// JSONKeys adds some values of a file whose others change all the time.
func (b Builder) JSONKeys(path string, keys ...string) {
	var values map[string]json.RawMessage
	data, _ := os.ReadFile(path)      // A missing file has no values,
	_ = json.Unmarshal(data, &values) // and neither has a broken one.
	for _, key := range keys {
		b.Text(string(values[key]))
	}
}

// Command adds a shell command line, its programs, and the files that it names by an absolute
// path. It leaves out where output is redirected to, which changes with each run.
func (b Builder) Command(line string, env environ.Env) {
	b.Text(line)
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return
	}
	config := &expand.Config{Env: expand.ListEnviron(env...)}
	addWord := func(word *syntax.Word, isProgram bool) {
		text, _ := expand.Literal(config, word) // Only running the line could tell what such a word is.
		if isProgram && !filepath.IsAbs(text) {
			text, _ = env.LookPath(text, "") // A builtin has no file.
		}
		if filepath.IsAbs(text) {
			b.Files(text)
		}
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			for i, word := range node.Args {
				addWord(word, i == 0)
			}
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn {
				addWord(node.Word, false)
			}
		}
	}
}
