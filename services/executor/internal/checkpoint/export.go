package checkpoint

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/manifest"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/rows"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// ExportWork implements CheckpointService.
func (s *Server) ExportWork(req *executorv1.ExportWorkRequest, stream executorv1.CheckpointService_ExportWorkServer) error {
	ctx := stream.Context()
	if slices.ContainsFunc(req.GetKnownCommits(), func(commit string) bool { return !repo.IsObjectID(commit) }) {
		return apierr.Invalid("a commit must be given by its full name")
	}
	work := s.workDirs()
	defer work.remove()
	var export *repo.Export
	var leftOut []string
	err := s.peek(ctx, req.GetWorkspaceId(), func(w *workspace) (err error) {
		export, leftOut, err = s.prepareExport(ctx, w, req, work)
		return err
	})
	if err != nil {
		return git.Quote(err, apierr.RepositoryUnusable, "git cannot commit the task's work")
	}
	if err := stream.Send(&executorv1.ExportWorkResponse{Commit: export.Commit, LeftOut: pathsToProto(leftOut[:min(len(leftOut), maxLeftOut)])}); err != nil {
		return err
	}
	out := rpc.ChunkWriter(func(data []byte) error { return stream.Send(&executorv1.ExportWorkResponse{Data: data}) })
	return git.Quote(export.WriteBundle(ctx, req.GetKnownCommits(), out), apierr.RepositoryUnusable, "git cannot bundle the task's work")
}

// toExport returns a checkpoint that has the worktree that a request names.
func (w *workspace) toExport(req *executorv1.ExportWorkRequest) (*checkpoint, error) {
	if req.GetCheckpointId() == "" {
		if c := w.latestWork(req.GetSourceId()); c != nil {
			return c, nil
		}
		return nil, apierr.New(apierr.NotFound, "no checkpoint of that worktree is kept: it had none, or they have expired or been purged")
	}
	c, err := w.named(req.GetCheckpointId())
	if err == nil && c.find(req.GetSourceId()) == nil {
		return nil, w.notFound("checkpoint %s does not have that worktree", c.id())
	}
	return c, err
}

func (s *Server) prepareExport(ctx context.Context, w *workspace, req *executorv1.ExportWorkRequest, work *workDirs) (_ *repo.Export, leftOut []string, _ error) {
	c, err := w.toExport(req)
	if err != nil {
		return nil, nil, err
	}
	last := c.find(req.GetSourceId())
	// Only the repository knows its filters, without which a secret might be committed in the clear.
	commonDir := last.Repository.CommonDir
	if _, err := os.Stat(filepath.Join(commonDir, "objects")); paths.IsMissing(err) {
		return nil, nil, apierr.Fault(apierr.SourceMissing, nil, "the repository %s is gone; put it back, or clone it there again", commonDir)
	}
	leftOut, err = rows.Fields(s.store.Blobs, last.Files.LeftOut)
	if err != nil {
		return nil, nil, err
	}
	files, filesErr := work.next()
	dir, dirErr := work.next()
	if err := errors.Join(filesErr, dirErr); err != nil {
		return nil, nil, err
	}
	if err := manifest.Extract(ctx, s.store.Blobs, last.Files.Tree, files); err != nil {
		return nil, nil, err
	}
	g := s.git(s.host.Environments.FindOrOwn(req.GetEnvironmentId()))
	export, err := repo.NewExport(ctx, g, s.store.Blobs, repo.Work{
		State:     last.Git,
		CommonDir: commonDir,
		Files:     files,
		LeftOut:   tree.SetOf(leftOut),
		At:        c.TakenAt,
	}, dir)
	return export, leftOut, err
}
