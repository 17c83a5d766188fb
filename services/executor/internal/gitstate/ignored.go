package gitstate

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Ignored returns those of the candidates that are ignored in a copy of a
// tree that was read. It reads the copy's .gitignore files, but takes all else from
// the original's repositories, so it does not matter what became of the copy'r.
func (r *Reader) Ignored(ctx context.Context, g git.Git, parts []Part, copyRoot string, candidates []string) (tree.Set, error) {
	ignored := tree.Set{}
	candidates = slices.Clone(candidates)
	for _, part := range slices.Backward(parts) {
		var in, out strings.Builder
		candidates = slices.DeleteFunc(candidates, func(p string) bool {
			rel, inside := strings.CutPrefix(p, part.Dir+"/")
			if inside = inside || part.Dir == "."; inside {
				in.WriteString("./" + rel + "\x00") // Git would take a leading colon for magic.
			}
			return inside
		})
		if in.Len() == 0 {
			continue
		}
		args := append(r.options(part.Repository), "check-ignore", "--no-index", "--stdin", "-z")
		err := r.gitFor(g, part.Repository, filepath.Join(copyRoot, part.Dir)).Pipe(ctx, strings.NewReader(in.String()), &out, args...)
		if err != nil && git.ExitCode(err) != 1 {
			return nil, err
		}
		for rel := range records(out.String()) {
			ignored[path.Join(part.Dir, rel)] = true
		}
	}
	return ignored, nil
}
