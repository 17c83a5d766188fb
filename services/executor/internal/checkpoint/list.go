package checkpoint

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

const (
	maxPageSize = 1000
	// maxPageBytes keeps a page of long paths well within what gRPC takes as one message.
	maxPageBytes = 2 << 20
)

// ListCheckpoints implements CheckpointService.
func (s *Server) ListCheckpoints(ctx context.Context, req *executorv1.ListCheckpointsRequest) (*executorv1.ListCheckpointsResponse, error) {
	after, err := strconv.Atoi(cmp.Or(req.GetPageToken(), "0"))
	if err != nil || after < 0 {
		return nil, apierr.Invalid("page_token is not one that a list gave")
	}
	if req.GetPageSize() < 0 {
		return nil, apierr.Invalid("page_size must not be negative")
	}
	size := min(cmp.Or(int(req.GetPageSize()), maxPageSize), maxPageSize)
	resp := new(executorv1.ListCheckpointsResponse)
	err = s.peek(ctx, req.GetWorkspaceId(), func(w *workspace) error {
		if w.latest() == nil {
			return nil
		}
		first, _ := w.indexOf(after + 1)
		pageBytes := 0
		for _, c := range w.checkpoints[first:] {
			if count := len(resp.GetCheckpoints()); count == size || pageBytes > maxPageBytes {
				resp.NextPageToken = resp.GetCheckpoints()[count-1].GetId()
				break
			}
			listed := c.toProto()
			pageBytes += proto.Size(listed)
			resp.Checkpoints = append(resp.Checkpoints, listed)
		}
		_, live, err := s.worktreesOf(w.id)
		since := w.latest().SeenAt
		if live {
			since = time.Now()
		}
		resp.KeptUntil = timestamppb.New(since.Add(s.limits.Age))
		return err
	})
	return resp, err
}

func (c *checkpoint) toProto() *commonv1.Checkpoint {
	return &commonv1.Checkpoint{
		Id:      c.id(),
		TakenAt: timestamppb.New(c.TakenAt),
		Turn:    c.Turn,
		Cause:   c.Cause,
		Detail:  c.Detail,
		Changes: summariesToProto(c.Changes),
		LeftOut: pathsToProto(c.LeftOut),
	}
}

func summariesToProto(summaries []summary) (out []*commonv1.WorktreeChanges) {
	for _, s := range summaries {
		changes := &commonv1.WorktreeChanges{
			SourceId:     s.SourceID,
			Name:         strings.ToValidUTF8(s.Name, "\uFFFD"),
			ChangedFiles: s.ChangedFiles,
			HeadMoved:    s.HeadMoved,
			IndexChanged: s.IndexChanged,
		}
		for _, f := range s.Files {
			changes.Files = append(changes.Files, &commonv1.Change{Path: []byte(f.Path), Kind: f.Kind})
		}
		out = append(out, changes)
	}
	return out
}

func pathsToProto(names []string) (out [][]byte) {
	for _, name := range names {
		out = append(out, []byte(name))
	}
	return out
}
