package permission

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// allowsCommand reports whether a line is the gate, or every command in it
// matches a pattern or is one of the gate's own.
func (p Policy) allowsCommand(line string) bool {
	if line = strings.TrimSpace(line); line == "" {
		return false
	}
	if line == strings.TrimSpace(p.Gate) {
		return true
	}
	parts, plain := split(line)
	for _, words := range parts {
		if !p.allowsWords(words, len(p.Rules) > 0) {
			return false
		}
		p.hasMoved = p.hasMoved || words[0] == "cd"
	}
	return plain && len(parts) > 0
}

// allowsWords reports whether one command of a line is allowed.
func (p Policy) allowsWords(words []string, mayChangeDirectory bool) bool {
	if inner, ok := unwrapShell(words); ok && p.allowsCommand(inner) {
		return true
	}
	gate, _ := split(p.Gate)
	return mayChangeDirectory && p.entersWorkspace(words) ||
		slices.ContainsFunc(gate, func(part []string) bool { return slices.Equal(part, words) }) ||
		slices.ContainsFunc(slices.Concat(p.Patterns, p.Rules), func(pattern string) bool { return matches(pattern, words) })
}

// entersWorkspace reports whether a command is a cd that stays inside, which agents put before most others.
func (p Policy) entersWorkspace(words []string) bool {
	if len(words) != 2 || words[0] != "cd" || strings.HasPrefix(words[1], "-") || strings.Contains(words[1], "..") {
		return false
	}
	// Where a glob leads, or a relative path after another cd, is not what Locate would find.
	if strings.ContainsAny(words[1], "*?[") || p.hasMoved && !path.IsAbs(words[1]) {
		return false
	}
	_, _, inside := p.Layout().Locate(words[1], false)
	return inside
}

// unwrapShell returns the LINE of `bash -lc LINE`, which is how Codex runs everything.
func unwrapShell(words []string) (string, bool) {
	if len(words) != 3 || words[1] != "-c" && words[1] != "-lc" {
		return "", false
	}
	dir, shell := path.Split(words[0])
	return words[2], slices.Contains([]string{"sh", "bash", "zsh"}, shell) &&
		slices.Contains([]string{"", "/bin/", "/usr/bin/", "/usr/local/bin/", "/opt/homebrew/bin/"}, dir)
}

func matches(pattern string, words []string) bool {
	pattern = strings.Join(strings.Fields(pattern), " ")
	expr := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)
	if prefix, ok := strings.CutSuffix(expr, ` .*`); ok {
		expr = prefix + `( .*)?` // "pnpm *" covers a bare "pnpm".
	}
	// A program's name with a space in it must not pass for two words.
	matched, err := regexp.MatchString(`(?s)^`+expr+`$`, strings.Join(words, " "))
	return err == nil && matched && !strings.Contains(words[0], " ")
}

// split returns the words of each command in a chain. A line is not plain if
// it could do more than run those: substitute, assign, loop or write a file.
func split(line string) (parts [][]string, plain bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, false
	}
	plain = true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Comment,
			*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Redirect:
			plain = plain && harmless(node)
		case *syntax.CallExpr:
			words, err := expand.Fields(&expand.Config{}, node.Args...)
			if plain = plain && err == nil && len(words) > 0; plain {
				parts = append(parts, words)
			}
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return nil, false
	}
	return parts, true
}

// harmless reports whether a redirection only joins or drops output.
func harmless(r *syntax.Redirect) bool {
	target := r.Word.Lit()
	return r.Hdoc == nil && (target == "/dev/null" || r.Op == syntax.DplOut && (target == "1" || target == "2"))
}
