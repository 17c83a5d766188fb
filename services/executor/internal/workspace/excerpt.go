package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/services/executor/internal/layout"
)

// Excerpt returns the two ends of a workspace's redacted diff, for an agent that takes the work over.
func (s *Server) Excerpt(ctx context.Context, op *operation.Op, l layout.Layout) string {
	ends := clip.NewBuffer(20<<10, 4<<10)
	out := op.Redactor.NewWriter(ends)
	for _, source := range l.Sources {
		if source.BaseCommit == "" {
			continue
		}
		if len(l.Sources) > 1 {
			fmt.Fprintf(out, "# In %s\n", source.Root)
		}
		// Ignore the error: this is only context, and the agent can read the files.
		_ = writeChanges(ctx, git.New(s.host.Processes, op.Env, source.Root), cmp.Or(source.MergeBase, source.BaseCommit), nil, out, readable)
	}
	_ = out.Flush() // The buffer never fails.
	return op.Redactor.String(string(ends.Bytes()))
}
