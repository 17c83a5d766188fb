// Package forge speaks to the servers that hold pull requests. Each kind of server is one
// implementation of Forge, and a case in Dialer.For.
package forge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Forge is one server, as one user sees it. It has no way to merge or approve.
//
// A list that is put together from several endpoints also names the parts that the
// token or the server lacks. Those are no error.
type Forge interface {
	Repository(ctx context.Context, p sources.Project) (Repository, error)
	// Find returns the pull requests on a project whose head is a branch, the open ones first.
	Find(ctx context.Context, on sources.Project, head Branch) ([]PullRequest, error)
	Get(ctx context.Context, pr sources.PullRequest) (PullRequest, error)
	Open(ctx context.Context, proposal Proposal) (PullRequest, error)

	// Checks returns the latest run of each check of a commit.
	Checks(ctx context.Context, p sources.Project, ref string) (checks []Check, unreadable []string, err error)
	// Details returns a check's annotations and the end of its log, as far as they can be had.
	Details(ctx context.Context, p sources.Project, commit string, check Check) (string, error)
	Rerun(ctx context.Context, p sources.Project, checkIDs []string) error

	Comments(ctx context.Context, pr sources.PullRequest) (comments []Comment, unreadable []string, err error)
	// CanWrite gives a *RefusedError if the server will not tell.
	CanWrite(ctx context.Context, p sources.Project, login string) (bool, error)
	Reply(ctx context.Context, pr sources.PullRequest, body string) error
}

// Repository is a project under its present name.
type Repository struct {
	sources.Project
	DefaultBranch string
	// Parent is nil unless it is a fork.
	Parent *Repository
}

// Branch is a branch of a project.
type Branch struct {
	Project sources.Project
	Name    string
}

// Proposal is a pull request that is to be opened.
type Proposal struct {
	Head, Base  Branch
	Title, Body string
	Draft       bool
}

// PullRequest is what Recoup needs of one.
type PullRequest struct {
	URL        string
	State      pb.PullRequestState
	Head, Base Branch
	HeadCommit string
	// HeadMovesOn means that HeadCommit follows the branch even after the merge.
	HeadMovesOn bool
	// DefaultBranch is that of the base's project.
	DefaultBranch string
	Merging       Merging
}

// IsFork reports whether the head is in another project than the base.
func (p PullRequest) IsFork() bool { return !p.Head.Project.HasNameOf(p.Base.Project) }

// isFrom reports whether a pull request that was listed for a project has a branch for its head.
// The project may have been renamed, so its own branches are known by not being a fork's.
func (p PullRequest) isFrom(head Branch, on sources.Project) bool {
	if head.Project.HasNameOf(on) {
		return p.Head.Name == head.Name && !p.IsFork()
	}
	return p.Head.Name == head.Name && p.Head.Project.HasNameOf(head.Project)
}

// Merging is a forge's word on whether a pull request conflicts.
type Merging int

const (
	// NoKnownConflict is also the answer while the forge works it out.
	NoKnownConflict Merging = iota
	// MayConflict means that the forge will not merge it, and does not say why.
	MayConflict
	// Conflicts is certain, but may be about an earlier commit of the base.
	Conflicts
)

// Short names for the contract's states.
const (
	Open   = pb.PullRequestState_PULL_REQUEST_STATE_OPEN
	Merged = pb.PullRequestState_PULL_REQUEST_STATE_MERGED
	Closed = pb.PullRequestState_PULL_REQUEST_STATE_CLOSED

	Pending   = pb.CheckState_CHECK_STATE_PENDING
	Green     = pb.CheckState_CHECK_STATE_GREEN
	Red       = pb.CheckState_CHECK_STATE_RED
	Cancelled = pb.CheckState_CHECK_STATE_CANCELLED
)

func stateOf(word string, merged bool) pb.PullRequestState {
	switch {
	case word == "open":
		return Open
	case word != "closed":
		return pb.PullRequestState_PULL_REQUEST_STATE_UNSPECIFIED
	case merged:
		return Merged
	}
	return Closed
}

// Check is one run of a check.
type Check struct {
	ID, Name, URL string
	State         pb.CheckState
	// Summary is what the check says of itself.
	Summary            string
	TimedOut, CanRerun bool
}

// statusState reads a commit status, whose words the forges share.
func statusState(word string) pb.CheckState {
	switch word {
	case "success", "warning", "skipped":
		return Green
	case "failure", "error":
		return Red
	}
	return Pending
}

// Comment is a comment, a comment on a line, or the text of a review.
type Comment struct {
	ID, Author, Body, URL string
	At                    time.Time
	IsBot, IsApproval     bool
	// ByWriter is set if the comment itself shows that its author has write access.
	ByWriter bool

	Path, Code string
	Line       int
}

// projectNamed reads OWNER/NAME.
func projectNamed(host, fullName string) sources.Project {
	owner, name, _ := strings.Cut(fullName, "/")
	return sources.Project{Host: host, Owner: owner, Name: name}
}

// headName spells a branch as a pull request on a project names it.
func headName(head Branch, on sources.Project) string {
	if head.Project.HasNameOf(on) {
		return head.Name
	}
	return head.Project.Owner + ":" + head.Name
}

const maxPages = 100

// allPages reads a list. Pages count from 1, and read returns the next one's number, or 0.
func allPages[T any](read func(page int) (items []T, next int, err error)) (all []T, _ error) {
	for page, count := 1, 0; page != 0; count++ {
		if count == maxPages {
			return nil, &RefusedError{Message: fmt.Sprintf("a list has over %d pages", maxPages)}
		}
		items, next, err := read(page)
		if err != nil {
			return nil, err
		}
		all, page = append(all, items...), next
	}
	return all, nil
}

// gaps are the parts of an answer that could not be read.
type gaps []string

// excuse notes a part that the forge has refused, and returns any other error.
func (g *gaps) excuse(err error, part string) error {
	if IsRefusal(err) {
		*g = append(*g, part)
		return nil
	}
	return err
}

// unlessRefused is for a part that nobody needs to be told about.
func unlessRefused(err error) error { return new(gaps).excuse(err, "") }
