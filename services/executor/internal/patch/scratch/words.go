package scratch

import (
	"bytes"
	"unicode"
)

// wordCounts says how often each word occurs in a file. Work is measured in words and
// not in lines, so that it is still found after a line has been corrected or formatted.
type wordCounts map[string]int

func countWords(text []byte) wordCounts {
	counts := wordCounts{}
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range bytes.FieldsFuncSeq(text, isSeparator) {
		counts[string(word)]++
	}
	return counts
}

// shareUndone returns how much of the user's work on a committed file a fixer has
// undone, from 0 to 1: added words that are gone, and removed ones that are back.
func shareUndone(committed, user, fixer wordCounts) float64 {
	var work, undone int
	for word, n := range user {
		added := max(n-committed[word], 0)
		work += added
		undone += min(added, max(n-fixer[word], 0))
	}
	for word, n := range committed {
		removed := max(n-user[word], 0)
		work += removed
		undone += min(removed, max(fixer[word]-user[word], 0))
	}
	if work == 0 {
		return 0
	}
	return float64(undone) / float64(work)
}
