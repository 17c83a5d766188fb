// Package gatefiles works out which files a gate runs or takes its settings from.
// A file that it merely checks, as in `grep -q x FILE`, is not one.
package gatefiles

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var interpreter = regexp.MustCompile(`^((ba|z|da)?sh|node|deno|bun|tsx|python[\d.]*|ruby|perl|php|pwsh|source|\.)$`)

// Find returns the ends of their paths, for a gate that runs in dir. It follows
// package scripts and make targets, but not what a script runs in turn: that
// may be the very code under test.
func Find(line, dir string) []string {
	f := &finder{dir: dir, seen: map[string]bool{}}
	f.line(line)
	return f.ends
}

type finder struct {
	dir  string
	seen map[string]bool
	ends []string
}

// add drops what depends on the directory that the gate has moved to.
func (f *finder) add(file string) { f.ends = append(f.ends, path.Clean("/"+file)) }

func (f *finder) line(line string) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil || f.seen[line] {
		return
	}
	f.seen[line] = true
	for node := range syntax.Preorder(parsed) {
		if call, ok := node.(*syntax.CallExpr); ok {
			// With no variables, "$ROOT/check.sh" is "/check.sh", which is the end wanted.
			words, _ := expand.Fields(&expand.Config{}, call.Args...)
			f.command(words)
		}
	}
}

func (f *finder) command(words []string) {
	for i, word := range words {
		flag, value, _ := strings.Cut(word, "=")
		switch program, args := path.Base(word), words[i+1:]; {
		case program == "make":
			f.targets(args)
		case slices.Contains([]string{"npm", "pnpm", "yarn"}, program):
			f.scripts(args)
		case interpreter.MatchString(program):
			f.interpreted(args)
		case strings.HasPrefix(word, "./") && strings.HasSuffix(word, ".sh"), i == 0 && strings.Contains(word, "/"):
			f.add(word)
		case flag == "--config" && value != "":
			f.add(value)
		case len(args) > 0 && (word == "--config" || word == "-f" && path.Base(words[0]) == "make"):
			f.add(args[0])
		}
	}
}

func (f *finder) interpreted(args []string) {
	for i, arg := range args {
		switch {
		case arg == "-m" || arg == "-n" || arg == "--check":
			return // It runs a module, or only reads the file.
		case (arg == "-c" || arg == "-ec" || arg == "-lc") && i+1 < len(args):
			f.line(args[i+1])
			return
		case !strings.HasPrefix(arg, "-") && arg != "run":
			f.add(arg)
			return
		}
	}
}

// read returns nothing for a file that is not there: then it names no others.
func (f *finder) read(name string) []byte {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return []byte(strings.TrimPrefix(string(text), "\uFEFF"))
}

func (f *finder) scripts(args []string) {
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal(f.read("package.json"), &manifest)
	for _, name := range args {
		for _, hook := range []string{"pre", "", "post"} {
			f.line(manifest.Scripts[hook+name])
		}
	}
}

// A rule's targets, prerequisites and recipe.
var rule = regexp.MustCompile(`(?m)^(\w[^:=#\n]*):([^=\n]*)\n((?:\t.*\n?)*)`)

func (f *finder) targets(args []string) {
	rules := rule.FindAllStringSubmatch(string(f.read("Makefile")), -1)
	wanted := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") })
	if len(wanted) == 0 && len(rules) > 0 {
		wanted = strings.Fields(rules[0][1])
	}
	for i := 0; i < len(wanted); i++ {
		for _, r := range rules {
			if !slices.Contains(strings.Fields(r[1]), wanted[i]) {
				continue
			}
			wanted = append(wanted, slices.DeleteFunc(strings.Fields(r[2]), func(name string) bool { return slices.Contains(wanted, name) })...)
			for line := range strings.Lines(r[3]) {
				f.line(strings.TrimLeft(line, "\t@-+"))
			}
		}
	}
}
