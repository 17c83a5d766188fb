// Package patchfile reads a diff of git's, one file at a time.
package patchfile

import (
	"bytes"
	"path"
	"strconv"
	"strings"
)

const header = "diff --git "

// File is one file's part of a diff.
type File struct {
	// Path is its name after the change, and OldPath before it.
	Path, OldPath  string
	Added, Removed int
	IsBinary       bool
	// Text is the part itself, byte for byte.
	Text []byte
}

// Matches reports whether the file is, was, or lies below a path, which may have wildcards.
func (f File) Matches(pattern string) bool {
	for _, name := range []string{f.Path, f.OldPath} {
		isLike, _ := path.Match(pattern, name) // A pattern that is not well formed may still be a name.
		// As for git, `*.go` is also found in folders.
		isBaseLike, _ := path.Match(pattern, path.Base(name))
		if isLike || isBaseLike && strings.HasPrefix(pattern, "*") || pattern == "." || name == pattern || strings.HasPrefix(name, pattern+"/") {
			return true
		}
	}
	return false
}

// Splitter cuts a diff that arrives in pieces into files. The zero value is ready to use.
type Splitter struct {
	rest []byte
	// searched is how much of rest has no header but its first.
	searched int
}

// Add takes the next piece, and returns the files that it has finished.
func (s *Splitter) Add(piece []byte) (files []File) {
	s.rest = append(s.rest, piece...)
	for {
		// Every line of a hunk has a sign before it, so none is taken for a header.
		i := bytes.Index(s.rest[s.searched:], []byte("\n"+header))
		if i < 0 {
			s.searched = max(0, len(s.rest)-len(header))
			return files
		}
		end := s.searched + i + 1
		files, s.rest, s.searched = append(files, parse(s.rest[:end:end])), s.rest[end:], 0
	}
}

// End returns the last file, if there is one, and makes the splitter ready for another diff.
func (s *Splitter) End() []File {
	rest := s.rest
	*s = Splitter{}
	if len(rest) == 0 {
		return nil
	}
	return []File{parse(rest)}
}

func parse(text []byte) File {
	f := File{Text: text}
	inHunks := false
	for raw := range bytes.Lines(text) {
		switch {
		case inHunks && raw[0] == '+':
			f.Added++
		case inHunks && raw[0] == '-':
			f.Removed++
		case inHunks:
		case bytes.HasPrefix(raw, []byte("@@")):
			inHunks = true
		default:
			if f.readHeader(strings.TrimSuffix(string(raw), "\n")); f.IsBinary {
				return f
			}
		}
	}
	return f
}

func (f *File) readHeader(line string) {
	if names, ok := strings.CutPrefix(line, header); ok {
		// Unless a later line tells of a rename, the two names are the same, so the second is the second half.
		f.Path = strings.TrimPrefix(unquote(strings.TrimPrefix(names[len(names)/2:], " ")), "b/")
		f.OldPath = f.Path
	} else if name, ok := strings.CutPrefix(line, "rename from "); ok {
		f.OldPath = unquote(name)
	} else if name, ok := strings.CutPrefix(line, "rename to "); ok {
		f.Path = unquote(name)
	}
	f.IsBinary = line == "GIT binary patch" || strings.HasPrefix(line, "Binary files ")
}

// unquote reads a name that git has put in quotes, whose escapes are also Go's.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}
