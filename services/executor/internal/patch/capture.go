package patch

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/diff"
	"github.com/recoup/recoup/services/executor/internal/gatefiles"
	"github.com/recoup/recoup/services/executor/internal/repoint"
	"github.com/recoup/recoup/services/executor/internal/store/blob"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// CapturePatch implements PatchService.
func (s *Server) CapturePatch(req *executorv1.CapturePatchRequest, stream executorv1.PatchService_CapturePatchServer) error {
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*commonv1.Patch, error) {
			return s.captureOnce(ctx, op, req)
		},
		func(progress *hostv1.Progress, result *commonv1.Patch) error {
			return stream.Send(&executorv1.CapturePatchResponse{Progress: progress, Result: result})
		})
}

func (s *Server) captureOnce(ctx context.Context, op *operation.Op, req *executorv1.CapturePatchRequest) (*commonv1.Patch, error) {
	id := req.GetPatchId()
	end, err := s.begin(ctx, "patch_id", id)
	if err != nil {
		return nil, err
	}
	defer end()
	p, err := s.patches.Load(id)
	if errors.Is(err, fs.ErrNotExist) {
		if p, err = s.capture(ctx, op, req.GetScratchId()); err == nil {
			gate := repoint.Canonicalize(p.Root, commands.Line(req.GetGate()))
			p.markGateFiles(gatefiles.Find(gate, req.GetGateDirectory()))
			err = s.patches.Save(id, p)
		}
	}
	if err != nil {
		return nil, err
	}
	return p.toProto(id), nil
}

func (s *Server) capture(ctx context.Context, op *operation.Op, scratchID string) (*stored, error) {
	end, err := s.begin(ctx, "scratch_id", scratchID)
	if err != nil {
		return nil, err
	}
	defer end()
	c, err := s.copies.Capture(ctx, s.git(op), scratchID)
	if err != nil {
		return nil, err
	}
	found, err := diff.Inspect(s.blobs, op.Redactor, c.Changes)
	if err != nil {
		return nil, err
	}
	p := &stored{
		Root:           c.Root,
		Changes:        c.Changes,
		ThroughLink:    c.ThroughLink,
		Discarded:      c.Discarded,
		WhitespaceOnly: found.WhitespaceOnly,
		AddsSecret:     found.AddsSecret,
		LeavesMarkers:  found.LeavesMarkers,
		DropsSide:      found.DropsSide,
		Parts:          c.Parts,
		Uncommitted:    c.Uncommitted,
	}
	return p, s.addDiffs(ctx, op, p, found.Secrets)
}

func (p *stored) markGateFiles(ends []string) {
	p.RunByGate = tree.Set{}
	for _, c := range p.Changes {
		abs := path.Join(filepath.ToSlash(p.Root), c.Path)
		p.RunByGate[c.Path] = slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(abs, end) })
	}
}

func (s *Server) addDiffs(ctx context.Context, op *operation.Op, p *stored, secrets []string) error {
	work, remove, err := s.bin.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	differ, err := diff.New(ctx, s.host.Processes, op.Env, work, s.blobs, p.Changes)
	if err != nil {
		return err
	}
	if p.Readable, err = differ.Readable(ctx, op.Redactor, secrets); err != nil {
		return err
	}
	if p.Lines, err = differ.LinesIfCut(ctx, p.Readable); err != nil {
		return err
	}
	whole, err := differ.Whole(ctx)
	if err != nil {
		return err
	}
	return s.blobs.Add(func(put blob.Consumer) (err error) {
		p.Diff, _, err = put(bytes.NewReader(whole))
		return err
	})
}

// ReadPatch implements PatchService.
func (s *Server) ReadPatch(req *executorv1.ReadPatchRequest, stream executorv1.PatchService_ReadPatchServer) error {
	whole, err := s.wholeDiff(stream.Context(), req.GetPatchId())
	if err != nil {
		return err
	}
	const pieceSize = 256 << 10
	for piece := range slices.Chunk(whole, pieceSize) {
		if err := stream.Send(&executorv1.ReadPatchResponse{Diff: piece}); err != nil {
			return err
		}
	}
	return nil
}

// wholeDiff reads all before any is sent, so that a slow reader holds nothing up.
func (s *Server) wholeDiff(ctx context.Context, id string) ([]byte, error) {
	end, err := s.begin(ctx, "patch_id", id)
	if err != nil {
		return nil, err
	}
	defer end()
	p, err := s.loadPatch(id)
	if err != nil {
		return nil, err
	}
	return s.blobs.Bytes(p.Diff)
}
