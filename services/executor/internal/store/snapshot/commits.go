package snapshot

import (
	"context"
	"os"
	"path"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// content is what a snapshot has at a path: a saved entry, or an object in git.
type content struct {
	saved tree.Entry
	// object is the mode, type and id that the commit of Parts[part] gives.
	object string
	part   int
}

// contents returns all of the snapshot's files and links, and the directories above them.
func (s *Snapshot) contents(ctx context.Context, g git.Git, work string) (map[string]content, error) {
	all := map[string]content{}
	for i, part := range s.Parts {
		if part.Commit == "" {
			continue
		}
		out, err := objectsOf(g, part, work).Text(ctx, "ls-tree", "-r", "-z", "--full-tree", part.Commit)
		if git.ExitCode(err) > 0 {
			return nil, apierr.New(apierr.NotFound, "the snapshot needs commit %s, which %s no longer has; fetch it there and try again",
				part.Commit, part.Repository.CommonDir)
		} else if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(out, "\x00") {
			if object, p, ok := strings.Cut(line, "\t"); ok && strings.Contains(object, " blob ") {
				all[path.Join(part.Dir, p)] = content{object: object, part: i}
			}
		}
	}
	for p, e := range s.Saved {
		if delete(all, p); e.Kind != tree.Absent {
			all[p] = content{saved: e}
		}
	}
	dirs := tree.Set{}
	for p := range all {
		dirs.AddParents(p)
	}
	for dir := range dirs {
		if all[dir].saved.Kind != tree.Dir {
			all[dir] = content{saved: tree.Entry{Kind: tree.Dir, Mode: 0o755}}
		}
	}
	return all, nil
}

// objectsOf returns a git that reads a part's objects and writes only below work.
func objectsOf(g git.Git, part gitstate.Part, work string) git.Git {
	return g.In(work).With("GIT_DIR="+part.Repository.CommonDir, "GIT_WORK_TREE="+work)
}

// checkOut stores those of the paths that snap has in git, as a checkout would
// write them: with its line endings, and through its filters.
func (s *Store) checkOut(ctx context.Context, g git.Git, snap *Snapshot, all map[string]content, paths []string, work string) (map[string]tree.Entry, error) {
	byPart := map[int][]string{}
	for _, p := range paths {
		if c := all[p]; c.object != "" {
			byPart[c.part] = append(byPart[c.part], strings.TrimPrefix(p, snap.Parts[c.part].Dir+"/"))
		}
	}
	found := map[string]tree.Entry{}
	for i, paths := range byPart {
		entries, err := s.checkOutPart(ctx, g, snap.Parts[i], paths, work)
		if err != nil {
			return nil, err
		}
		for k, p := range paths {
			found[path.Join(snap.Parts[i].Dir, p)] = entries[k]
		}
	}
	return found, nil
}

func (s *Store) checkOutPart(ctx context.Context, g git.Git, part gitstate.Part, paths []string, work string) ([]tree.Entry, error) {
	dir, err := os.MkdirTemp(work, "")
	if err != nil {
		return nil, err
	}
	if err := objectsOf(g, part, dir).CheckOutFiles(ctx, part.Commit, paths, dir); err != nil {
		return nil, err
	}
	root, err := tree.Open(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	entries, _, err := s.read(ctx, root, paths)
	return entries, err
}
