package llm

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
)

const (
	maxListed    = 400
	maxFileBytes = 128 << 10
	// maxShownBytes is for a whole conversation, and keeps it within the context of small models.
	maxShownBytes = 384 << 10
	// Of the files that the brief names, this many are shown unasked.
	maxOffered = 8
	maxMatches = 60
)

// project is a scratch copy, as much of it as a model may see: the files that
// are neither ignored nor meant for secrets.
type project struct {
	root     *os.Root
	redactor *redact.Redactor
	// files is sorted.
	files []string
	shown int
}

func openProject(ctx context.Context, g git.Git, dir string, r *redact.Redactor) (*project, error) {
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	listing, err := g.Text(ctx, args...)
	if git.ExitCode(err) > 0 {
		listing, err = listPlain(ctx, g, dir, args)
	}
	if err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(strings.Split(listing, "\x00"), func(file string) bool {
		return file == "" || !utf8.ValidString(file) || redact.IsSecretFile(file)
	})
	slices.Sort(files)
	root, err := os.OpenRoot(dir)
	return &project{root: root, redactor: r, files: slices.Compact(files)}, err
}

// listPlain reads a directory with no repository through an empty one, so that
// its .gitignore files count too.
func listPlain(ctx context.Context, g git.Git, dir string, args []string) (string, error) {
	empty, err := g.MkdirTemp("listing")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(empty)
	if err := g.In(empty).Run(ctx, "init", "--quiet", "--bare"); err != nil {
		return "", err
	}
	return g.With("GIT_DIR="+empty, "GIT_WORK_TREE="+dir).Text(ctx, append(args, "--exclude=node_modules", "--exclude=__pycache__", "--exclude=.*/")...)
}

// text returns a file that the model may see. A link is not one: it may lead to a secret.
func (p *project) text(file string) ([]byte, error) {
	info, err := p.root.Lstat(file)
	if _, listed := slices.BinarySearch(p.files, file); !listed || err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not among the files", file)
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%q is over %d KiB", file, maxFileBytes>>10)
	}
	data, err := p.root.ReadFile(file)
	if err == nil && bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%q is not text", file)
	}
	return data, err
}

var pathLike = regexp.MustCompile(`[\pL\pN_.@+/-]+`)

// overview lists the files, and shows those that the brief names. here is the check's directory.
func (p *project) overview(here, brief string) string {
	// Go's tests, among others, print only a file's base name.
	byName := map[string][]string{}
	for _, file := range p.files {
		byName[path.Base(file)] = append(byName[path.Base(file)], file)
	}
	var named []string
	for _, word := range pathLike.FindAllString(brief, -1) {
		word = path.Clean(strings.TrimRight(word, "."))
		same := byName[path.Base(word)]
		for _, file := range same {
			if (len(same) == 1 || file == word || file == path.Join(here, word)) && !slices.Contains(named, file) {
				named = append(named, file)
			}
		}
	}
	listed := strings.Join(p.files[:min(len(p.files), maxListed)], "\n")
	if more := len(p.files) - maxListed; more > 0 {
		listed += fmt.Sprintf("\nand %d more, which a search also finds by name", more)
	}
	return fmt.Sprintf("\n## The files\n\nThe check runs in %q.\n\n%s\n", here, p.redactor.String(listed)) + p.show(named[:min(len(named), maxOffered)])
}

func (p *project) show(files []string) string {
	var b strings.Builder
	for _, file := range files {
		data, err := p.text(path.Clean(file))
		if err == nil && p.shown+len(data) > maxShownBytes {
			err = fmt.Errorf("there is no room left for %q; give the fix with what you have seen", file)
		}
		if err != nil {
			fmt.Fprintf(&b, "\n%v\n", err)
			continue
		}
		p.shown += len(data)
		fmt.Fprintf(&b, "\n<file path=%q>\n%s</file>\n", file, strings.ReplaceAll(p.redactor.String(string(data)), "\r\n", "\n"))
	}
	return b.String()
}

// search looks in the redacted text, or a model could guess a secret piece by piece.
func (p *project) search(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	holds := func(s string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(s, text) })
	}
	var matches []string
	for _, file := range p.files {
		if holds(file) {
			matches = append(matches, file)
		}
		if data, _ := p.text(file); holds(string(data)) {
			for i, line := range strings.Split(p.redactor.String(string(data)), "\n") {
				if holds(line) {
					matches = append(matches, fmt.Sprintf("%s:%d: %s", file, i+1, clip.Head(strings.TrimSpace(line), 200)))
				}
			}
		}
		if len(matches) > maxMatches {
			matches = append(matches[:maxMatches], "and more")
			break
		}
	}
	return "\n<matches>\n" + strings.Join(matches, "\n") + "\n</matches>\n"
}
