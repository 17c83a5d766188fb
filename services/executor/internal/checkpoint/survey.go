package checkpoint

import (
	"context"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/repo"
	"github.com/recoup/recoup/services/executor/internal/checkpoint/scan"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// Survey is the look at every file with which a first checkpoint begins, taken ahead in a spare. It reads
// and stores nothing. Whoever hands it to Prepare must know that no committed file has been edited since.
// Any other change is noticed here.
type Survey struct {
	root, head string
	listing    *repo.Listing
	scan       *scan.Scan
	committed  func(path string, seen tree.Stamp) bool
}

// Survey looks at the worktree at root.
func (s *Server) Survey(ctx context.Context, env environ.Env, root string) (_ *Survey, err error) {
	work := s.workDirs()
	defer work.remove()
	dir, err := work.next()
	if err != nil {
		return nil, err
	}
	rp := repo.New(s.git(env), root, repo.Locate(root, gitstate.Repository{}))
	refs, err := rp.ReadRefs(ctx, "")
	if err != nil {
		return nil, err
	}
	survey := &Survey{root: root, head: refs.Head}
	if survey.listing, err = rp.List(ctx, nil); err != nil {
		return nil, err
	}
	if survey.scan, err = scan.Walk(ctx, rp, survey.listing, scan.Cache{}); err != nil {
		return nil, err
	}
	if isWorthDeferring(survey.listing, survey.head) {
		survey.committed, err = rp.Committed(ctx, survey.listing, survey.head, dir)
	}
	return survey, err
}

// resume is begin for a worktree that has a survey. It reports false, and has changed nothing, if the survey is out of date.
func (c *capturer) resume(ctx context.Context, r *reading, rp repo.Repo, in repo.Reading) (bool, error) {
	survey := c.survey
	if survey == nil || survey.root != rp.Root || !survey.scan.HasSameNames() {
		return false, nil
	}
	listing, err := rp.List(ctx, survey.listing)
	if listing != survey.listing {
		return false, err
	}
	in.Listing = listing
	state, err := rp.Read(ctx, in)
	if err != nil || state.Head != survey.head {
		return false, err
	}
	r.Git, r.listing, r.scan = state, listing, survey.scan
	c.result.filesRead += r.scan.Unread()
	return true, r.scan.Read(ctx, c.batch, survey.committed)
}
