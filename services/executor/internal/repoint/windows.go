package repoint

import (
	"net/url"
	"regexp"
	"strings"
)

var onDrive = regexp.MustCompile(`^[A-Za-z]:\\`)

// driveSpellings are the ways in which programs write a Windows path such as C:\my app.
var driveSpellings = []func(path string) string{
	unchanged,
	strings.NewReplacer(`\`, `\\`).Replace, // In Python and JSON.
	withSlashes,
	func(path string) string { return (&url.URL{Path: withSlashes(path)}).EscapedPath() },
	func(path string) string { return "/" + withSlashes(path[:1]+path[2:]) }, // In Git Bash.
}

func withSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

// matchOnDrive is resolver.match for a tree on a Windows drive, where letter case does not count.
func (m Move) matchOnDrive(text string) (moved string, length int) {
	for _, spell := range driveSpellings {
		from := spell(m.From)
		if len(text) >= len(from) && strings.EqualFold(text[:len(from)], from) && endsName(text[len(from):]) {
			return spell(m.To), len(from)
		}
	}
	return "", 0
}
