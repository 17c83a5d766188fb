package monitor

import (
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

// maxHighlighted keeps a lexer from holding a page up.
const maxHighlighted = 16 << 10

// highlightedLanguages are those whose lexers are tested here. Some of the others never end on text that they do not expect.
var highlightedLanguages = []string{
	"Bash", "C", "C#", "C++", "CSS", "Dart", "Diff", "Docker", "Elixir", "Go", "GraphQL", "Haskell", "HTML", "INI",
	"Java", "JavaScript", "JSON", "Kotlin", "Lua", "Makefile", "PHP", "PowerShell", "Protocol Buffer", "Python", "react",
	"Ruby", "Rust", "Scala", "SQL", "Swift", "Terraform", "TOML", "TypeScript", "XML", "YAML", "Zig",
}

// tokenClasses are in the style sheet. The first that a token is in counts.
var tokenClasses = []struct {
	class string
	isIn  func(chroma.TokenType) bool
}{
	{"comment", chroma.Comment.InCategory},
	{"keyword", chroma.Keyword.InCategory},
	{"string", chroma.LiteralString.InSubCategory},
	{"literal", chroma.Literal.InCategory},
	{"name", func(t chroma.TokenType) bool {
		return t == chroma.NameFunction || t == chroma.NameClass || t == chroma.NameTag
	}},
	{"plus", func(t chroma.TokenType) bool { return t == chroma.GenericInserted }},
	{"minus", func(t chroma.TokenType) bool { return t == chroma.GenericDeleted }},
}

// lexersByTag has each name, alias and file extension that a code block may be tagged with, in lower case.
// Chroma's own look-up takes milliseconds for a tag that it does not know.
var lexersByTag = sync.OnceValue(func() map[string]chroma.Lexer {
	byTag := map[string]chroma.Lexer{}
	for _, language := range highlightedLanguages {
		lexer := lexers.Get(language)
		for _, pattern := range lexer.Config().Filenames {
			if extension, ok := strings.CutPrefix(strings.ToLower(pattern), "*."); ok && byTag[extension] == nil {
				byTag[extension] = lexer
			}
		}
		for _, name := range append([]string{language}, lexer.Config().Aliases...) {
			byTag[strings.ToLower(name)] = lexer
		}
	}
	return byTag
})

// tokenize returns nothing for code that the lexer cannot read.
func tokenize(lexer chroma.Lexer, code string) []chroma.Token {
	// A lexer panics when one of its patterns takes too long.
	defer func() { _ = recover() }()
	tokens, err := chroma.Coalesce(lexer).Tokenise(nil, code)
	if err != nil {
		return nil
	}
	return slices.Collect(tokens)
}

// highlight returns code as HTML. What has no tokens is only escaped.
func highlight(language, code string) string {
	var tokens []chroma.Token
	if lexer := lexersByTag()[strings.ToLower(language)]; lexer != nil && len(code) <= maxHighlighted {
		tokens = tokenize(lexer, code)
	}
	if len(tokens) == 0 {
		return template.HTMLEscapeString(code)
	}
	var out strings.Builder
	for _, token := range tokens {
		text := template.HTMLEscapeString(token.Value)
		for _, kind := range tokenClasses {
			if kind.isIn(token.Type) {
				text = `<span class="` + kind.class + `">` + text + "</span>"
				break
			}
		}
		out.WriteString(text)
	}
	return out.String()
}
