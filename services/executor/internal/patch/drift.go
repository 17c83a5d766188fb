package patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/store/journal"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// CheckPatch implements PatchService.
func (s *Server) CheckPatch(ctx context.Context, req *executorv1.CheckPatchRequest) (*executorv1.CheckPatchResponse, error) {
	end, err := s.begin(ctx, "patch_id", req.GetPatchId())
	if err != nil {
		return nil, err
	}
	defer end()
	p, err := s.loadPatch(req.GetPatchId())
	if err != nil {
		return nil, err
	}
	resp := new(executorv1.CheckPatchResponse)
	if resp.Applied, err = s.journal.Applied(req.GetPatchId()); err != nil {
		return nil, err
	}
	if resp.GetApplied() {
		unpatched, err := s.journal.Unpatched(req.GetPatchId())
		if err != nil {
			return nil, err
		}
		for _, path := range unpatched {
			resp.Unpatched = append(resp.Unpatched, []byte(path))
		}
	} else {
		for _, path := range journal.Conflicts(p.Root, p.Changes) {
			resp.Conflicts = append(resp.Conflicts, []byte(path))
		}
	}

	g := s.callersGit(req.GetEnvironmentId())
	moves, err := p.headMoves(ctx, g)
	for _, move := range moves {
		resp.Differences = append(resp.Differences, move.String())
		resp.Switched = resp.GetSwitched() || move.isSwitch
	}
	// Once a head has moved, "other files have changed" goes without saying. And an
	// applied patch is only ever taken back, which depends on no other file.
	if err == nil && len(moves) == 0 && !resp.GetApplied() {
		var changed []string
		changed, err = s.otherChanges(ctx, g, p)
		if len(changed) > 0 {
			resp.Differences = append(resp.Differences, tree.List(changed)+" changed after the fix was made")
		}
	}
	if err != nil {
		unknown := "whether the workspace has changed could not be told: " + apierr.From(err).Message
		resp.Differences = append(resp.Differences, strings.ToValidUTF8(unknown, "\uFFFD"))
	}
	return resp, ctx.Err()
}

// callersGit is for a call that must not wait for variables that a restart has lost.
func (s *Server) callersGit(environmentID string) git.Git {
	return git.New(s.host.Processes, s.host.Environments.FindOrOwn(environmentID), "")
}

// headMove is a repository whose head is no longer the one that a patch was made for.
type headMove struct {
	dir       string
	then, now gitstate.Head
	// isSwitch is set if the patch writes to the repository, and that now holds other work.
	isSwitch bool
}

func (m headMove) String() string {
	text := fmt.Sprintf("the fix was made for %s, and %s is now on %s", m.then, m.dir, m.now)
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (p *stored) headMoves(ctx context.Context, g git.Git) ([]headMove, error) {
	written := map[gitstate.Part]bool{}
	for _, c := range p.Changes {
		written[gitstate.PartOf(p.Parts, c.Path)] = true
	}
	var moves []headMove
	for _, part := range p.Parts {
		dir := filepath.Join(p.Root, part.Dir)
		// If the directory is gone, the files of the patch say so themselves.
		if _, err := os.Lstat(dir); part.Head == (gitstate.Head{}) || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		now, err := gitstate.HeadOf(ctx, g, p.Root, part)
		if err != nil {
			return moves, err
		}
		if now != part.Head {
			isSwitch := written[part] && now.IsOtherWork(part.Head)
			moves = append(moves, headMove{dir: dir, then: part.Head, now: now, isSwitch: isSwitch})
		}
	}
	return moves, nil
}

// refuseOtherWork keeps a patch out of a branch that nobody has reviewed it for.
func (p *stored) refuseOtherWork(ctx context.Context, g git.Git) error {
	moves, err := p.headMoves(ctx, g)
	for _, move := range moves {
		if move.isSwitch {
			return apierr.New(apierr.Conflict, "%s, so nothing was written; run the fix again on the branch that you want fixed", move)
		}
	}
	return err
}

// otherChanges returns the files outside a patch that have changed since the tree was
// copied for it. It holds only while every head is where it was.
func (s *Server) otherChanges(ctx context.Context, g git.Git, p *stored) ([]string, error) {
	if len(p.Parts) == 0 {
		return nil, nil // An earlier version made the patch, and kept nothing to compare.
	}
	now, err := s.gitReader.Tree(ctx, g, p.Root)
	if err != nil {
		return nil, err
	}
	root, err := tree.Open(p.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	candidates := maps.Clone(now.Loose)
	for path := range p.Uncommitted {
		candidates[path] = true
	}
	for _, c := range p.Changes {
		delete(candidates, c.Path)
	}
	var changed []string
	for _, path := range slices.Sorted(maps.Keys(candidates)) {
		entry, err := root.Look(path)
		if errors.Is(err, fs.ErrPermission) || entry.Kind == tree.Special {
			continue // It was never copied either.
		} else if err != nil {
			return nil, err
		}
		if then, wasUncommitted := p.Uncommitted[path]; !wasUncommitted || then != entry {
			changed = append(changed, path)
		}
	}
	return changed, nil
}
