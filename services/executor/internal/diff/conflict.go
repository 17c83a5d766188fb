package diff

import (
	"bytes"
	"regexp"
	"slices"
)

// A sync labels its markers with commits, which tells them from a file's own text about conflicts.
var (
	conflictStart  = regexp.MustCompile(`^<{7,} [0-9a-f]{40}`)
	conflictOrigin = regexp.MustCompile(`^\|{7,} `)
	conflictMiddle = regexp.MustCompile(`^={7,}\r?\n?$`)
	conflictEnd    = regexp.MustCompile(`^>{7,} [0-9a-f]{40}`)
	anyMarker      = regexp.MustCompile(`^(<{7,}|\|{7,}|>{7,})( |\r?\n?$)|^={7,}\r?\n?$`)
)

// sides are what a file with conflicts would be if one side won them all, or if both stayed.
type sides struct {
	ours, theirs, both []byte
}

func splitSides(content []byte) (s sides, hasConflict bool) {
	type region int
	const (
		shared region = iota
		ours
		origin
		theirs
	)
	in := shared
	for line := range bytes.Lines(content) {
		switch {
		case in == shared && conflictStart.Match(line):
			in, hasConflict = ours, true
		case in == ours && conflictOrigin.Match(line):
			in = origin
		case in == origin && conflictMiddle.Match(line):
			in = theirs
		case in == theirs && conflictEnd.Match(line):
			in = shared
		case in != origin:
			s.both = append(s.both, line...)
			if in != theirs {
				s.ours = append(s.ours, line...)
			}
			if in != ours {
				s.theirs = append(s.theirs, line...)
			}
		}
	}
	return s, hasConflict
}

// judgeResolution says what a change has made of a file's conflicts, if it had any.
func judgeResolution(before, after []byte) (leavesMarkers, dropsSide bool) {
	s, hasConflict := splitSides(before)
	if !hasConflict {
		return false, false
	}
	// A line of equals signs may be the file's own, as under a heading.
	leavesMarkers = countMarkers(after) > countMarkers(s.both)
	isSide := func(side []byte) bool { return slices.EqualFunc(bytes.Fields(side), bytes.Fields(after), bytes.Equal) }
	return leavesMarkers, isSide(s.ours) || isSide(s.theirs)
}

func countMarkers(content []byte) (count int) {
	for line := range bytes.Lines(content) {
		if anyMarker.Match(line) {
			count++
		}
	}
	return count
}
