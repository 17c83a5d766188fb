package taskroot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/rmtree"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const maxListed = 40

// Remove takes sources out of a root, or with none named, the root away.
func (r *Roots) Remove(ctx context.Context, op *operation.Op, req *pb.RemoveSourcesRequest) (*pb.Removal, error) {
	return &pb.Removal{}, r.with(ctx, op, req.GetOwner(), func(rt *root) (err error) {
		// A launch that died half-way has left nothing of anyone's.
		if err := rt.rollBack(ctx, launchStage); err != nil {
			return err
		}
		going := slices.Clone(rt.Entries)
		var unknown []string
		if len(req.GetSourceIds()) > 0 {
			going = slices.DeleteFunc(going, func(e *entry) bool { return !slices.Contains(req.GetSourceIds(), e.SourceID) })
		} else if unknown, err = rt.unknown(); err != nil {
			return err
		}
		if !req.GetForce() {
			if err := rt.checkLosses(ctx, going, unknown); err != nil {
				return err
			}
		}
		if req.GetValidateOnly() {
			return nil
		}
		for _, e := range going {
			if kept, err := rt.remove(ctx, e); err != nil {
				return err
			} else if kept {
				op.Notef("Kept the branch %s in %s: it has commits of its own, or is in use.", e.Worktree.Branch, strings.TrimSuffix(e.Worktree.CommonDir, string(filepath.Separator)+".git"))
			}
		}
		for _, name := range unknown {
			err = errors.Join(err, rmtree.Remove(ctx, filepath.Join(rt.dir, name)))
		}
		return err
	})
}

func (rt *root) checkLosses(ctx context.Context, going []*entry, unknown []string) error {
	var losses []string
	for _, name := range unknown {
		losses = append(losses, name+" (in no source)")
	}
	for _, e := range going {
		found, err := rt.lossesOf(ctx, e)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			losses = append(losses, fmt.Sprintf("%s (cannot be checked: %s)", e.name(), apierr.From(err).Message))
		}
		for _, loss := range found {
			losses = append(losses, e.name()+"/"+loss)
		}
	}
	if len(losses) == 0 {
		return nil
	}
	if more := len(losses) - maxListed; more > 0 {
		losses = append(losses[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return apierr.New(apierr.WouldLoseWork, "nothing was removed, because this would go with it; commit or move it, or give --force:\n  %s", strings.Join(losses, "\n  "))
}

func (rt *root) lossesOf(ctx context.Context, e *entry) ([]string, error) {
	if _, err := os.Lstat(e.Checkout.GetPath()); errors.Is(err, fs.ErrNotExist) {
		if e.Worktree != nil && e.Worktree.HasModules() {
			return nil, errors.New("it has been deleted, and its submodules may hold commits; a prompt makes it again")
		}
		return nil, nil
	}
	if e.Worktree == nil {
		if _, err := os.Readlink(e.Checkout.GetPath()); err != nil {
			return nil, errors.New("it is no longer Recoup's link")
		}
		return nil, nil
	}
	if exists, err := e.Worktree.Exists(ctx, rt.git); !exists || err != nil {
		return nil, err
	}
	return e.Worktree.Losses(ctx, rt.git)
}

func (rt *root) remove(ctx context.Context, e *entry) (keptBranch bool, err error) {
	// After a crash, half a worktree would pass for work in which files were
	// deleted. One that has been moved aside is simply made again.
	ctx, aside := context.WithoutCancel(ctx), filepath.Join(rt.dir, "."+markerName+"-removed")
	if err = rmtree.Remove(ctx, aside); err == nil {
		err = os.Rename(e.Checkout.GetPath(), aside)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = rmtree.Remove(ctx, aside)
	}
	if err == nil && e.Worktree != nil {
		if err = e.Worktree.Remove(ctx, rt.git, true); err == nil {
			keptBranch, err = e.Worktree.DropBranch(ctx, rt.git)
		}
	}
	if err != nil {
		return false, err
	}
	rt.Entries = slices.DeleteFunc(rt.Entries, func(other *entry) bool { return other == e })
	return keptBranch, rt.save()
}
