package taskroot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// trashName is where an entry waits while it is deleted. After a crash, half a worktree
// would pass for work in which files were deleted. One that was moved here is simply made again.
const trashName = "." + markerName + "-removed"

// Remove takes sources out of a root, or with none named, the root away.
func (r *Roots) Remove(ctx context.Context, op *operation.Op, req *pb.RemoveSourcesRequest) (*pb.Removal, error) {
	rt, unlock, err := r.lock(ctx, op, req.GetOwner())
	if err != nil {
		return nil, err
	}
	defer unlock()
	err = rt.claim()
	if damage, ok := errors.AsType[*damagedRootError](err); ok && req.GetForce() && len(req.GetSourceIds()) == 0 {
		var proceed bool
		if proceed, err = rt.recoverEntries(ctx, damage, req); !proceed {
			return &pb.Removal{}, err
		}
	}
	if err != nil {
		return nil, err
	}
	err = explainRemoval(rt.removeSources(ctx, req))
	return &pb.Removal{}, errors.Join(err, rt.removeIfEmpty())
}

func (rt *root) removeSources(ctx context.Context, req *pb.RemoveSourcesRequest) (err error) {
	// A spare, or a launch that died half-way, has left nothing of anyone's. With force, it goes like the rest.
	if err := errors.Join(rt.dropSpare(ctx), rt.rollBack(ctx, launchStage)); err != nil && !req.GetForce() {
		return err
	}
	going := slices.Clone(rt.Entries)
	places := []string{rt.dir}
	var unknown []string
	if ids := req.GetSourceIds(); len(ids) > 0 {
		going = slices.DeleteFunc(going, func(e *entry) bool { return !slices.Contains(ids, e.SourceID) })
		places = nil
		for _, e := range going {
			places = append(places, e.Checkout.GetPath())
		}
	} else if unknown, err = rt.unknown(); err != nil {
		return err
	}
	for _, e := range going {
		// Launch knows the branch's latest name and tip.
		if i := slices.IndexFunc(req.GetSources(), func(s *pb.Source) bool { return s.GetId() == e.SourceID }); i >= 0 {
			e.adopt(req.GetSources()[i])
		}
	}

	if err := checkMounts(places); err != nil {
		return err
	}
	if !req.GetForce() {
		if err := rt.checkLosses(ctx, going, unknown, req.GetGateOutput()); err != nil {
			return err
		}
	}
	if req.GetValidateOnly() {
		return nil
	}

	ctx = context.WithoutCancel(ctx)
	for _, e := range going {
		if err := rt.remove(ctx, e, req.GetForce()); err != nil {
			return err
		}
	}
	for _, name := range append(unknown, trashName) {
		if err := rmtree.Remove(ctx, filepath.Join(rt.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// checkMounts refuses before anything has gone. What is mounted is never Recoup's, so force makes no difference.
func checkMounts(places []string) error {
	var points []string
	for _, place := range places {
		mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(place)) // Where they cannot be listed, rmtree still stops at each.
		for _, mount := range mounts {
			points = append(points, mount.Mountpoint)
		}
	}
	if len(points) == 0 {
		return nil
	}
	slices.Reverse(points) // One that is mounted inside another must go first.
	return apierr.New(apierr.WouldLoseWork, "nothing was removed, because something is mounted in the task, and not even --force enters a mount; first run: %s",
		commands.Join(append([]string{"umount"}, points...)...))
}

// explainRemoval says what to run about a path that will not go.
func explainRemoval(err error) error {
	stuck, ok := errors.AsType[*rmtree.Error](err)
	switch {
	case !ok:
		return err
	case stuck.IsMount():
		return apierr.Fault(apierr.WorkspaceConflict, nil, "something is mounted in the task; run `%s`, and then this command again", commands.Join("umount", stuck.Path))
	}
	// Its neighbours are mostly stuck for the same reason, so the command takes them all.
	top := stuck.Path
	if before, _, inTrash := strings.Cut(top, trashName); inTrash {
		top = before + trashName
	}
	return apierr.New(apierr.WrongState, "%v; run `%s`, and then this command again", stuck, commands.Join("sudo", "rm", "-rf", top))
}

func (rt *root) remove(ctx context.Context, e *entry, force bool) error {
	// With force, a repository that git cannot use must not keep the task for ever.
	tolerate := func(err error) error {
		if _, stuck := errors.AsType[*rmtree.Error](err); err == nil || !force || stuck {
			return git.Quote(err, apierr.RepositoryUnusable, "git could not tidy up after %s, and --force goes on without that", e.name())
		}
		rt.op.Notef("Warning: git could not tidy up after %s (%s). `git worktree prune` in %s does so once it works again.", e.name(), git.Reason(err), e.Origin)
		return nil
	}
	if e.Worktree != nil {
		if err := tolerate(rt.rescueIfDeleted(ctx, e)); err != nil {
			return err
		}
	}

	trash := filepath.Join(rt.dir, trashName)
	if err := rmtree.Remove(ctx, trash); err != nil {
		return err
	}
	if err := os.Rename(e.Checkout.GetPath(), trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
		// A full disk, or a directory of another user's, can refuse even that.
		trash = e.Checkout.GetPath()
	}
	if err := rmtree.Remove(ctx, trash); err != nil {
		return err
	}
	if e.Worktree != nil {
		if err := tolerate(rt.unregister(ctx, e)); err != nil {
			return err
		}
	}
	rt.Entries = slices.DeleteFunc(rt.Entries, func(other *entry) bool { return other == e })
	return rt.save()
}

func (rt *root) rescueIfDeleted(ctx context.Context, e *entry) error {
	state, err := rt.inspect(ctx, e)
	if err != nil || state.Condition != worktree.Deleted {
		return err
	}
	return rt.rescue(ctx, e)
}

// rescue keeps what git still has of a deleted worktree, and says where.
func (rt *root) rescue(ctx context.Context, e *entry) error {
	rescued, err := e.Worktree.Rescue(ctx, rt.git)
	for _, r := range rescued {
		rt.op.Notef("The deleted worktree %s had work in %s that was on no branch. It is now on %s.", e.name(), r.From, r.Branch)
	}
	return err
}

// unregister takes a removed worktree out of its repository, and says what became of its branch.
func (rt *root) unregister(ctx context.Context, e *entry) error {
	if err := e.Worktree.Remove(ctx, rt.git, true); err != nil {
		return err
	}
	outcome, err := e.Worktree.DropBranch(ctx, rt.git, e.Checkout)
	repo := strings.TrimSuffix(e.Worktree.CommonDir, string(filepath.Separator)+".git")
	switch {
	case err != nil:
	case outcome.KeptBecause != "":
		rt.op.Notef("Kept the branch %s in %s: %s.", outcome.Name, repo, outcome.KeptBecause)
	case outcome.MergedInto != "":
		rt.op.Notef("Deleted the branch %s (it was at %.12s): %s has its work.", outcome.Name, outcome.Tip, shortRef(outcome.MergedInto))
	}
	return err
}

func shortRef(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/remotes/")
}
