package repoint

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
)

// maxNameBytes is the longest name that file systems take.
const maxNameBytes = 255

var homePrefixes = []string{"~", "$HOME", "${HOME}"}

// notation is a way to write the characters of a path in text.
type notation struct {
	// escape is the character that shows the notation to be in use.
	escape         string
	decode, encode func(string) string
}

func unchanged(s string) string { return s }

var notations = []notation{
	{decode: unchanged, encode: unchanged},
	// A shell's, as in /my\ app.
	{
		escape: `\`,
		decode: strings.NewReplacer(`\\`, `\`, `\`, "").Replace,
		encode: strings.NewReplacer(" ", `\ `, "(", `\(`, ")", `\)`, "&", `\&`, "'", `\'`).Replace,
	},
	// A URL's, as in file:///my%20app.
	{
		escape: "%",
		decode: func(s string) string {
			name, _ := url.PathUnescape(s) // A bad escape gives no name, and so no file.
			return name
		},
		encode: func(s string) string { return (&url.URL{Path: s}).EscapedPath() },
	},
}

// resolver finds the paths that lead into a tree. Their spellings cannot be listed
// beforehand, since a link may be anywhere, so it follows each path on the disk.
type resolver struct {
	Move
	isOnDrive bool
	// root is nil if From cannot be read.
	root fs.FileInfo
	// trees are the canonical paths that move: From, and then the targets of its linked sources.
	trees []Move
	// known is what resolve has found.
	known map[string]string
}

func newResolver(m Move) *resolver {
	root, _ := os.Stat(m.From)
	r := &resolver{Move: m, isOnDrive: onDrive.MatchString(m.From), root: root, trees: []Move{m}, known: map[string]string{}}
	for _, name := range m.linked {
		if target, err := filepath.EvalSymlinks(filepath.Join(m.From, name)); err == nil {
			r.trees = append(r.trees, Move{From: target, To: filepath.Join(m.To, name)})
		}
	}
	return r
}

// match reads a path at the start of text, as far as the point where it enters the tree.
// It returns what replaces that part and the part's length, which is 0 for any other text.
func (r *resolver) match(text string) (moved string, length int) {
	if r.isOnDrive {
		return r.matchOnDrive(text)
	}
	if after, found := strings.CutPrefix(text, r.From); found && endsName(after) {
		return r.To, len(r.From)
	}
	// Of the slashes in "file:///src", only the last belongs to the path.
	if text[0] == '/' && !strings.HasPrefix(text, "//") {
		return r.follow("/", text, 0)
	}
	for _, prefix := range homePrefixes {
		if after, found := strings.CutPrefix(text, prefix); found && r.home != "" && strings.HasPrefix(after, "/") {
			home := r.resolve(r.home)
			if moved, inside := r.relocate(home); inside {
				return moved, len(prefix)
			}
			return r.follow(home, text, len(prefix))
		}
	}
	return "", 0
}

// follow is match for a path that has come as far as dir, and goes on at the slash text[at].
func (r *resolver) follow(dir, text string, at int) (moved string, length int) {
	ahead := text[at:min(len(text), at+4*maxNameBytes)]
	for _, n := range notations {
		if !strings.Contains(ahead, n.escape) {
			continue
		}
		if moved, length := r.followIn(n, dir, text, at); length > 0 {
			return n.encode(moved), length
		}
	}
	return "", 0
}

func (r *resolver) followIn(n notation, dir, text string, at int) (moved string, length int) {
	for dir != "" && strings.HasPrefix(text[at:], "/") {
		start := at + 1
		segment := text[start:min(len(text), start+maxNameBytes)]
		if i := strings.IndexAny(segment, "/\n\x00"); i >= 0 {
			segment = segment[:i]
		}
		// A name may hold spaces and punctuation, so the path could end at any of them.
		for end := start + len(segment); end > start; end-- {
			if !endsName(text[end:]) {
				continue
			}
			place := r.resolve(filepath.Join(dir, n.decode(text[start:end])))
			if moved, inside := r.relocate(place); inside {
				return moved, end
			}
		}
		dir = r.resolve(filepath.Join(dir, n.decode(segment)))
		at = start + len(segment)
	}
	return "", 0
}

// resolve returns a path with its links resolved, or "" if it leads nowhere.
func (r *resolver) resolve(path string) string {
	// /dev/stdout and /proc/self/cwd lead somewhere else for each process.
	if path == "/proc" || strings.HasPrefix(path, "/dev/std") || path == "/dev/fd" {
		return ""
	}
	resolved, found := r.known[path]
	if found {
		return resolved
	}
	if info, err := os.Stat(path); err == nil && os.SameFile(info, r.root) {
		resolved = r.From // This also finds a bind mount, and another case of the letters.
	} else if err == nil {
		resolved, _ = filepath.EvalSymlinks(path)
	}
	r.known[path] = resolved
	return resolved
}

// relocate returns the new place of a canonical path, if that lies in one of the trees.
func (r *resolver) relocate(path string) (moved string, inside bool) {
	for _, tree := range r.trees {
		if path != "" && paths.Within(tree.From, path) {
			return filepath.Join(tree.To, strings.TrimPrefix(path, tree.From)), true
		}
	}
	return "", false
}
