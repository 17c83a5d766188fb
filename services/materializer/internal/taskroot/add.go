package taskroot

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/worktree"
)

// origin is where a source really is.
type origin struct {
	name string
	// repo is nil for a folder.
	repo *repository.Repository
}

// locate checks that a source can be used, and changes nothing in the root.
func (s *stage) locate(ctx context.Context, source *pb.Source) (o origin, err error) {
	if source.GetFolder() != "" {
		o.name, err = readableFolder(source.GetFolder())
	} else if source.GetCarried() != nil {
		o.name = source.GetRepository()
		o.repo, err = s.repos.Mirror(ctx, s.git, o.name)
	} else if o.repo, err = s.repos.Open(ctx, s.git, source.GetRepository()); err == nil {
		o.name = o.repo.Name
	}
	switch {
	case err != nil || !sources.IsLink(source):
		return o, err
	case o.repo != nil && o.repo.Checkout == "":
		return o, apierr.Fault(apierr.RepositoryUnusable, nil, "%s has no checkout to link; use the mode worktree", o.name)
	case paths.Within(o.name, s.dir) || paths.Within(s.dir, o.name):
		return o, apierr.Fault(apierr.WorkspaceConflict, nil, "%s holds the task's root %s, or lies in it; name another directory", o.name, s.dir)
	}
	return o, nil
}

func readableFolder(path string) (string, error) {
	canonical, err := filepath.EvalSymlinks(path)
	if err == nil {
		var dir *os.File
		if dir, err = os.Open(canonical + string(filepath.Separator)); err == nil {
			_, err = dir.Readdirnames(1)
			dir.Close()
		}
	}
	if paths.IsMissing(err) {
		return "", apierr.Fault(apierr.SourceMissing, nil, "there is no directory %s; check the path, or put it back", path)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return "", apierr.Fault(apierr.Generic, nil, "%s cannot be read (%v); check its permissions, and its disk", path, err)
	}
	return canonical, nil
}

// add stages a new source. With once, one that the root has already gives nil.
func (s *stage) add(ctx context.Context, source *pb.Source, once bool) (*entry, error) {
	defer s.releaseBranches()
	o, err := s.locate(ctx, source)
	if err != nil {
		return nil, err
	}
	e := &entry{SourceID: source.GetId(), Origin: o.name, Checkout: new(pb.Checkout)}
	if e.Checkout.Path, err = s.placeFor(ctx, o, source); err != nil {
		return nil, err
	}
	if sources.IsLink(source) {
		err = s.planLink(ctx, e, o)
	} else {
		err = s.planWorktree(ctx, e, o.repo, source)
	}
	if err != nil {
		return nil, err
	}
	if has, err := s.has(e, source); once && (has || err != nil) {
		return nil, err
	}
	if e.Worktree == nil {
		if err := s.journal(e, undoAdd); err != nil {
			return nil, err
		}
		s.op.Notef("Linked %s. Changes there are made to your own files.", o.name)
		if o.repo != nil {
			s.noteSubfolder(source, o.repo.Checkout)
		}
		return e, makeLink(e.Checkout.GetTarget(), e.Checkout.GetPath())
	}
	return e, s.create(ctx, e, o.repo, source)
}

// has reports whether the root has this very source, and refuses one that contradicts another.
func (s *stage) has(e *entry, source *pb.Source) (bool, error) {
	for _, other := range s.Entries {
		mine, theirs := e.Checkout, other.Checkout
		sameBase := mine.GetBaseBranch() == theirs.GetBaseBranch() && (mine.GetBaseBranch() != "" || mine.GetBaseCommit() == theirs.GetBaseCommit())
		named := source.GetBranch() != "" || source.GetPullRequest() != ""
		switch {
		case other.Origin != e.Origin, other.Stage == spareStage:
		case (e.Worktree == nil) != (other.Worktree == nil) || e.Worktree == nil && (mine.GetBaseCommit() == "") != (theirs.GetBaseCommit() == ""):
			return false, apierr.New(apierr.Conflict, "the task has %s already, in another mode, as %s; detach that first", e.Origin, other.name())
		case e.Worktree == nil, !named && sameBase, named && mine.GetRemoteBranch() == theirs.GetRemoteBranch() && sameBase:
			s.op.Notef("The task has %s already, as %s.", e.Origin, other.name())
			return true, nil
		case mine.GetRemoteBranch() == theirs.GetRemoteBranch():
			return false, apierr.New(apierr.Conflict, "the task has the branch %s of %s already, from another base; detach %s first", mine.GetRemoteBranch(), e.Origin, other.name())
		}
	}
	return false, nil
}

func (s *stage) planLink(ctx context.Context, e *entry, o origin) error {
	e.Checkout.Target = o.name
	if o.repo == nil {
		return nil
	}
	resolver, err := o.repo.Resolver(ctx, s.op.Notef)
	if err != nil {
		return err
	}
	head, err := resolver.Resolve(ctx, sources.Head, true)
	e.Checkout.Branch, e.Checkout.BaseRef, e.Checkout.BaseCommit = head.Branch, head.Ref, head.Commit
	return err
}

const staysBehind = "%s has uncommitted changes. They stay there: the task starts from its last commit."

func (s *stage) create(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source) error {
	if source.GetBranch() != "" {
		resolver, err := repo.Resolver(ctx, s.op.Notef)
		if err != nil {
			return err
		}
		if err := resolver.CheckBranch(e.Worktree.Branch); err != nil {
			return err
		}
	}
	dirty := make(chan bool, 1)
	go func() { dirty <- source.GetBase() == sources.Head && repo.Checkout != "" && repo.Dirty(ctx) }()
	if err := s.obtainWorktree(ctx, e, repo, source); err != nil {
		return err
	}
	if <-dirty {
		s.op.Notef(staysBehind, repo.Checkout)
	}
	s.noteSubfolder(source, repo.Checkout)
	s.op.Notef("Made %s on the branch %s, from %s.", e.Worktree.Path, e.Worktree.Branch, repository.Base{Ref: e.Checkout.GetBaseRef(), Commit: e.Checkout.GetBaseCommit()})
	return nil
}

func (s *stage) obtainWorktree(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source) error {
	if tookOver, err := s.takeOverSpare(ctx, e, repo, source); tookOver || err != nil {
		return err
	}
	if err := s.journal(e, undoAdd); err != nil {
		return err
	}
	return s.checkOut(ctx, e, repo, source, e.Worktree.BaseCommit)
}

// checkOut makes the worktree ready to use. With a start, it first makes the branch there.
func (s *stage) checkOut(ctx context.Context, e *entry, repo *repository.Repository, source *pb.Source, start string) error {
	preparation := s.preparation(e, repo, source)
	var hasFirstFiles func()
	if s.reportsFirstFiles {
		hasFirstFiles = func() {
			if !e.Worktree.AddsNothing(ctx, preparation) {
				return
			}
			files := &commonv1.FirstFiles{Directory: e.Worktree.Path, GitConfig: s.gitConfig()}
			s.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_FirstFiles{FirstFiles: files}})
		}
	}
	if err := e.Worktree.Create(ctx, repo.Git(), start, hasFirstFiles); err != nil {
		return err
	}
	return s.prepare(ctx, e, preparation)
}

func (s *stage) preparation(e *entry, repo *repository.Repository, source *pb.Source) worktree.Preparation {
	return worktree.Preparation{Op: s.op, Procs: s.procs, Repo: repo, UsersCheckout: s.usersCheckout(e), Setup: source.GetSetup()}
}

func (s *stage) prepare(ctx context.Context, e *entry, p worktree.Preparation) error {
	err := e.Worktree.Prepare(ctx, p)
	if err != nil || len(e.Worktree.Prepared)+len(e.Worktree.SetupLinks) == 0 {
		return err
	}
	return s.save()
}
