package mdrender

import (
	"regexp"
	"strings"
)

// maxBlock bounds what is rendered again and again while a block grows.
const maxBlock = 16 << 10

var fenceMark = regexp.MustCompile("^\\s*(```+|~~~+)")

// Stream cuts Markdown that arrives in pieces into blocks that later text cannot change. The zero value is ready to use.
type Stream struct {
	// block has whole lines, and line is the start of the next.
	block, line string
	// fence is the mark that opened a block of code, until that is closed.
	fence string
	// afterBlank is set if the block's last line is blank.
	afterBlank bool
}

// Add takes the next piece, and returns the blocks that it has finished.
func (s *Stream) Add(piece string) (finished []string) {
	text := s.line + piece
	s.line = ""
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") && len(line) < maxBlock {
			s.line = line
			break
		}
		// After a blank line, one that is indented still belongs to the list above it.
		isBlank := strings.TrimSpace(line) == ""
		beginsBlock := s.afterBlank && !isBlank && s.fence == "" && line[0] != ' ' && line[0] != '\t'
		if beginsBlock || len(s.block) > maxBlock {
			finished, s.block = append(finished, s.block), ""
			if s.fence != "" {
				s.block = s.fence + "\n"
			}
		}
		s.block, s.afterBlank = s.block+line, isBlank
		s.trackFence(line)
	}
	return finished
}

func (s *Stream) trackFence(line string) {
	mark := strings.TrimSpace(fenceMark.FindString(line))
	switch {
	case s.fence == "":
		s.fence = mark
	case strings.HasPrefix(mark, s.fence) && strings.TrimSpace(line) == mark:
		s.fence = ""
	}
}

// Rest returns the text that is not finished yet.
func (s *Stream) Rest() string { return s.block + s.line }
