// Package merge brings a task's work and its base together. A sync is first worked out among
// git's objects, where a conflict leaves nothing half done, and package move then makes it real.
package merge

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/move"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// Merger acts as the user: with their git settings, identity and credentials.
type Merger struct {
	Op    *operation.Op
	Git   git.Git
	Repos repository.Store
	Roots *taskroot.Roots
	Mover *move.Mover
}

// inspect refuses a worktree that is not the task's, is on another branch, or is amid an operation.
func (m Merger) inspect(ctx context.Context, source *pb.Source) (taskroot.Found, error) {
	found, err := m.Roots.InspectBranch(ctx, m.Git, source)
	if err = cmp.Or(err, found.State.Problem, found.State.Unfinished()); err != nil {
		return found, err
	}
	return found, found.Worktree.CheckOnBranch(ctx, m.Git, source.GetCheckout(), found.State)
}

// explainMove turns a move's error into what its user is told.
func explainMove(err error, what string) error {
	if errors.Is(err, move.ErrStale) {
		return apierr.New(apierr.Stale, "a branch has moved since %s was planned, so nothing was changed", what)
	}
	if blocked, ok := errors.AsType[*move.InTheWayError](err); ok {
		return apierr.Fault(apierr.SyncRefused, listed(blocked.Paths),
			"%s would overwrite %s in %s, so nothing was changed there; commit or move what is in the way, and try again", what, summary(blocked.Paths), blocked.Dir)
	}
	if locked, ok := errors.AsType[*move.LockedError](err); ok {
		return apierr.Fault(apierr.SyncRefused, nil,
			"git has the index locked in %s, so nothing was changed; let it finish, or if none is working there, run: %s", filepath.Dir(locked.File), commands.Join("rm", locked.File))
	}
	if partial, ok := errors.AsType[*move.PartialError](err); ok {
		return apierr.Fault(apierr.SyncRefused, nil, "%v; try again to finish it", partial.Error())
	}
	return git.Quote(err, apierr.SyncRefused, "git refused %s, so nothing was changed", what)
}

// summary names the first few paths. A failure's details have the rest.
func summary(paths []string) string {
	const most = 3
	if len(paths) <= most {
		return strings.Join(paths, ", ")
	}
	return strings.Join(paths[:most], ", ") + " and more"
}

func listed(paths []string) []byte {
	if summary(paths) == strings.Join(paths, ", ") {
		return nil
	}
	return []byte(strings.Join(paths, "\n"))
}

func toBytes(paths []string, most int) (converted [][]byte) {
	for _, path := range paths[:min(len(paths), most)] {
		converted = append(converted, []byte(path))
	}
	return converted
}
