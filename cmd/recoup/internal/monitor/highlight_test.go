package monitor

import (
	"html"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/chroma/v3"
)

func TestHighlightingEndsAndKeepsTheText(t *testing.T) {
	pieces := append(strings.Fields(`a b1 if class def import end 0x 1. ( ) [ ] { } < > << <? </ " ' """ # #{ ${ $( @ % & * /* */ // -- = => : ; , . \ | é`), " ", "\n", "\t", "`")
	spans := regexp.MustCompile(`</?span[^>]*>`)
	random := rand.New(rand.NewPCG(1, 2))
	for _, language := range highlightedLanguages {
		for range 20 {
			var written strings.Builder
			for range random.IntN(40) {
				written.WriteString(pieces[random.IntN(len(pieces))])
			}
			code := written.String() + "\n"
			if got := html.UnescapeString(spans.ReplaceAllString(highlight(language, code), "")); got != code {
				t.Errorf("in %s, %q became %q", language, code, got)
			}
		}
	}
}

func TestALanguageIsKnownByItsUsualTags(t *testing.T) {
	for tag, want := range map[string]string{"sh": "Bash", "c": "C", "cpp": "C++", "js": "JavaScript", "tsx": "TypeScript", "yml": "YAML", "dockerfile": "Docker"} {
		if lexer := lexersByTag()[tag]; lexer == nil || lexer.Config().Name != want {
			t.Errorf("%s is not read as %s", tag, want)
		}
	}
}

func TestCodeStaysPlainIfItsLexerWouldNeverEnd(t *testing.T) {
	const code = "package a\n\nimport (\n\t\"b\"\n)\n"
	if got := highlight("jungle", code); got != html.EscapeString(code) {
		t.Errorf("the code became %q", got)
	}
}

func TestAPatternThatTakesTooLongGivesNoTokens(t *testing.T) {
	lexer := chroma.MustNewLexer(&chroma.Config{Name: "backtracking"}, func() chroma.Rules {
		return chroma.Rules{"root": {{Pattern: `(a|aa)+b`, Type: chroma.Text}}}
	})
	if tokens := tokenize(lexer, strings.Repeat("a", 200)+"-b"); tokens != nil {
		t.Errorf("got %v", tokens)
	}
}
