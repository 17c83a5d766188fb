package taskroot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// launchStage is the stage of Materialize, which settles it itself.
const launchStage = "launch"

// stage is a set of edits to a root that is committed or rolled back as one.
type stage struct {
	*root
	id string
	// heals are announced only if the whole stage holds.
	heals []func()
	// reportsFirstFiles and spareChanged are as in the contract.
	reportsFirstFiles, spareChanged bool
}

func (s *stage) healed(kind commonv1.HealKind, format string, args ...any) {
	s.heals = append(s.heals, func() { s.op.Healf(kind, format, args...) })
}

// staged runs work as a stage, and rolls that back if it fails.
func (r *Roots) staged(ctx context.Context, op *operation.Op, owner *pb.Owner, stageID string, work func(*stage) error) error {
	return r.with(ctx, op, owner, func(rt *root) error {
		// An earlier try may have died half-way.
		if err := rt.rollBack(ctx, stageID); err != nil {
			return err
		}
		s := &stage{root: rt, id: stageID}
		if err := work(s); err != nil {
			// A spare goes too, since nothing else bounds one that a failed task has.
			cleanup := context.WithoutCancel(ctx)
			if err := errors.Join(rt.rollBack(cleanup, stageID), rt.dropSpare(cleanup)); err != nil {
				op.Notef("Could not clear away all that was made in %s: %v", rt.dir, err)
			}
			return err
		}
		for _, announce := range s.heals {
			announce()
		}
		return nil
	})
}

// Materialize makes a task's root hold all its sources, or leaves it as it was.
func (r *Roots) Materialize(ctx context.Context, op *operation.Op, req *pb.MaterializeRequest) (*pb.Workspace, error) {
	all := req.GetSources()
	if len(all) == 0 {
		return nil, apierr.Invalid("a workspace needs at least one source")
	}
	workspace := new(pb.Workspace)
	return workspace, r.staged(ctx, op, req.GetOwner(), launchStage, func(s *stage) error {
		s.reportsFirstFiles = req.GetReportFirstFiles() && len(all) == 1
		workspace.Root, workspace.GitConfig = s.dir, s.gitConfig()
		for _, source := range all {
			e, err := s.provide(ctx, source)
			if err != nil {
				return withSourceID(err, source)
			}
			described := e.describe(source)
			launchedBefore := source.GetCheckout().GetPath() != ""
			if err := checkDirectory(described, launchedBefore); err != nil {
				return withSourceID(err, source)
			}
			workspace.Sources = append(workspace.Sources, described)
		}
		workspace.SpareChanged = s.spareChanged
		if err := s.writeGitConfig(ctx); err != nil {
			return err
		}
		return s.commit(launchStage)
	})
}

// Stage adds sources until Settle, and returns those that are new.
func (r *Roots) Stage(ctx context.Context, op *operation.Op, req *pb.StageSourcesRequest) (*pb.Workspace, error) {
	workspace := new(pb.Workspace)
	return workspace, r.staged(ctx, op, req.GetOwner(), req.GetOperation().GetOwner(), func(s *stage) error {
		workspace.Root, workspace.GitConfig = s.dir, s.gitConfig()
		s.settleLeftovers(ctx, req.GetExisting())
		// What can be refused is, before anything changes.
		for _, source := range req.GetSources() {
			if _, err := s.locate(ctx, source); err != nil {
				return err
			}
		}
		for _, source := range req.GetExisting() {
			if _, err := s.provide(ctx, source); err != nil {
				return err
			}
		}
		for _, source := range req.GetSources() {
			if e, err := s.add(ctx, source, true); err != nil {
				return err
			} else if e != nil {
				workspace.Sources = append(workspace.Sources, e.describe(source))
			}
		}
		return s.writeGitConfig(ctx)
	})
}

// Settle commits a stage if one of its sources has been published, and else rolls it back.
func (r *Roots) Settle(ctx context.Context, op *operation.Op, req *pb.SettleStageRequest) error {
	return r.with(ctx, op, req.GetOwner(), func(rt *root) error {
		return rt.settle(ctx, req.GetStage(), req.GetPublishedSourceIds())
	})
}

func (rt *root) settle(ctx context.Context, stageID string, publishedIDs []string) error {
	isPublished := func(e *entry) bool {
		return e.Stage == stageID && e.Undo == undoAdd && slices.Contains(publishedIDs, e.SourceID)
	}
	if slices.ContainsFunc(rt.Entries, isPublished) {
		return rt.commit(stageID)
	}
	return rt.rollBack(ctx, stageID)
}

// settleLeftovers tries again to settle the stages of earlier attaches that could not be settled
// at the time. What one of them added would else be in the way of the same source for good.
func (s *stage) settleLeftovers(ctx context.Context, published []*pb.Source) {
	var publishedIDs []string
	for _, source := range published {
		publishedIDs = append(publishedIDs, source.GetId())
	}
	for _, e := range slices.Clone(s.Entries) {
		if e.Stage == "" || e.Stage == launchStage || e.Stage == spareStage {
			continue
		}
		if err := s.settle(ctx, e.Stage, publishedIDs); err != nil {
			s.op.Notef("Could not clear away %s, which an earlier attach left: %v", e.Checkout.GetPath(), err)
		}
	}
}

func (s *stage) provide(ctx context.Context, source *pb.Source) (*entry, error) {
	if s.find(source.GetId()) == nil && source.GetCheckout() == nil {
		return s.add(ctx, source, false)
	}
	return s.reconcile(ctx, source)
}

func (e *entry) describe(given *pb.Source) *pb.Source {
	source := proto.CloneOf(given)
	if source.Checkout = e.Checkout; e.Base != "" {
		source.Base = e.Base
	}
	return source
}

func withSourceID(err error, source *pb.Source) error {
	if !apierr.Is(err, apierr.Faulted) {
		return err
	}
	return apierr.Amend(err, func(f *commonv1.Fault) { f.SourceId = source.GetId() })
}

// journal records, before the work, how to undo it.
func (s *stage) journal(e *entry, how undo) error {
	if !slices.Contains(s.Entries, e) {
		s.Entries = append(s.Entries, e)
	}
	e.Stage, e.Undo = s.id, how
	return s.save()
}

func (rt *root) commit(stageID string) error {
	changed := false
	for _, e := range rt.Entries {
		if e.Stage == stageID {
			e.Stage, e.Undo, e.OldTarget, changed = "", "", "", true
		}
	}
	if !changed {
		return nil
	}
	return rt.save()
}

func (rt *root) rollBack(ctx context.Context, stageID string) error {
	for i, e := range slices.Backward(rt.Entries) {
		if e.Stage != stageID {
			continue
		}
		if err := rt.undo(ctx, e); err != nil {
			return err
		}
		if e.Undo == undoAdd {
			rt.Entries = slices.Delete(rt.Entries, i, i+1)
		}
		e.Stage, e.Undo, e.OldTarget = "", "", ""
		if err := rt.save(); err != nil {
			return err
		}
	}
	return nil
}

func (rt *root) undo(ctx context.Context, e *entry) error {
	if e.Worktree == nil {
		err := unlink(e.Checkout.GetPath())
		if err == nil && e.Undo == undoRepoint {
			err = makeLink(e.OldTarget, e.Checkout.GetPath())
		}
		return err
	}
	err := e.Worktree.Remove(ctx, rt.git, e.Undo == undoAdd)
	if e.Stage == spareStage {
		rt.readySpares.Delete(rt.TaskID)
		return err // It has no branch.
	}
	if err == nil && e.Undo == undoAdd {
		_, err = e.Worktree.DropBranch(ctx, rt.git, e.Checkout)
	}
	return err
}

// unlink removes a link, and nothing else that may have taken its place.
func unlink(path string) error {
	if _, err := os.Readlink(path); err != nil {
		return nil
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
