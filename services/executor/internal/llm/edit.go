package llm

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/base/umask"
)

// edit replaces one piece of a file, so that what the model was not shown, a
// secret or a line ending, stays as it is.
type edit struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// rewrite is what is to become of one file.
type rewrite struct {
	file, text string
	remove     bool
}

// plan checks every edit before any is made. Its errors are for the model.
func (p *project) plan(edits []edit, remove []string) (plan []rewrite, err error) {
	for _, e := range edits {
		file := path.Clean(e.Path)
		i := slices.IndexFunc(plan, func(r rewrite) bool { return r.file == file })
		if i < 0 {
			if slices.ContainsFunc(plan, func(r rewrite) bool { return paths.Within(r.file, file) || paths.Within(file, r.file) }) {
				return nil, fmt.Errorf("%q and another edit make one path both a file and a folder", file)
			}
			text, err := p.textToEdit(file, e.Old == "")
			if err != nil {
				return nil, err
			}
			i, plan = len(plan), append(plan, rewrite{file: file, text: string(text)})
		}
		if plan[i].text, err = e.applyTo(plan[i].text); err != nil {
			return nil, fmt.Errorf("in %q, %w", file, err)
		}
	}
	for _, file := range remove {
		if _, err := p.text(path.Clean(file)); err != nil {
			return nil, err
		}
		plan = append(plan, rewrite{file: path.Clean(file), remove: true})
	}
	return plan, nil
}

func (p *project) textToEdit(file string, create bool) ([]byte, error) {
	if !filepath.IsLocal(file) || paths.InGit(file) {
		return nil, fmt.Errorf("%q is not a path in the project", file)
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if info, err := p.root.Lstat(dir); err == nil && !info.IsDir() {
			return nil, fmt.Errorf("%q is a link or a file, and not a folder", dir)
		}
	}
	if _, err := p.root.Lstat(file); create && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return p.text(file)
}

func (e edit) applyTo(text string) (string, error) {
	if strings.Contains(e.New, redact.Mask) && !strings.Contains(text, redact.Mask) {
		return "", errors.New("the edit would write " + redact.Mask + " in place of a secret; edit around it")
	}
	// The model is shown LF. In a file of mixed endings, the piece itself decides.
	toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace
	if strings.Contains(text, "\r\n") && strings.Contains(text, toCRLF(e.Old)) {
		e.Old, e.New = toCRLF(e.Old), toCRLF(e.New)
	}
	switch first := strings.Index(text, e.Old); {
	case e.Old == "" && text != "":
		return "", errors.New(`"old" is empty, but the file exists; name the text to replace`)
	case first < 0:
		return "", errors.New(`"old" does not occur, and must occur once`)
	case first != strings.LastIndex(text, e.Old): // A count would miss those that overlap.
		return "", errors.New(`"old" occurs several times, and must occur once`)
	}
	return strings.Replace(text, e.Old, e.New, 1), nil
}

func (p *project) write(plan []rewrite, mask umask.Mask) (err error) {
	for _, r := range plan {
		if r.remove {
			err = errors.Join(err, p.root.RemoveAll(r.file))
		} else {
			err = errors.Join(err, p.writeFile(r, mask))
		}
	}
	return err
}

func (p *project) writeFile(r rewrite, mask umask.Mask) error {
	f, err := mask.OpenToWrite(p.root, r.file)
	if err != nil {
		return err
	}
	_, err = f.WriteString(r.text)
	return errors.Join(err, f.Truncate(int64(len(r.text))), f.Close())
}
