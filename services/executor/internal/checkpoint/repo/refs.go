package repo

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/recoup/recoup/internal/base/failpoint"
)

const reflogMessage = "recoup: rewind"

var objectID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// IsObjectID reports whether text is the full name of an object.
func IsObjectID(text string) bool { return objectID.MatchString(text) }

// Refs are where HEAD and the task's branch stand.
type Refs struct {
	// HeadRef is empty if HEAD is detached, and Head before the first commit.
	HeadRef, Head string
	// Ref is the task's branch. Tip is empty if there is no such branch.
	Ref, Tip string
}

// BranchRef returns the full name of a branch.
func BranchRef(branch string) string { return "refs/heads/" + branch }

// ReadRefs reads HEAD and the task's branch.
func (r Repo) ReadRefs(ctx context.Context, branch string) (Refs, error) {
	refs := Refs{Ref: BranchRef(branch)}
	// One process is enough in the usual case, where HEAD is on the branch.
	out, err := r.git.Text(ctx, "rev-parse", "HEAD^{commit}", refs.Ref+"^{commit}", "--symbolic-full-name", "HEAD", "--")
	if lines := strings.Split(out, "\n"); err == nil && len(lines) == 4 && lines[2] == refs.Ref {
		refs.Head, refs.Tip, refs.HeadRef = lines[0], lines[1], lines[2]
		return refs, nil
	}
	var both errgroup.Group
	both.Go(func() (err error) {
		refs.HeadRef, err = r.git.Lookup(ctx, "symbolic-ref", "--quiet", "HEAD")
		return err
	})
	both.Go(func() error {
		commits, err := r.resolve(ctx, "HEAD", refs.Ref)
		if err == nil {
			refs.Head, refs.Tip = commits[0], commits[1]
		}
		return err
	})
	err = both.Wait()
	return refs, err
}

// resolve returns the object that each name stands for, or "" where the repository has none.
func (r Repo) resolve(ctx context.Context, names ...string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var out strings.Builder
	if err := r.git.Pipe(ctx, strings.NewReader(strings.Join(names, "\n")+"\n"), &out, "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)"); err != nil {
		return nil, err
	}
	lines := strings.Split(out.String(), "\n")
	if answered := len(lines) - 1; answered < len(names) {
		return nil, fmt.Errorf("git cat-file answered for %d of %d names", answered, len(names))
	}
	found := make([]string, len(names))
	for i, line := range lines[:len(names)] {
		if id, size, _ := strings.Cut(line, " "); size != "missing" && size != "ambiguous" {
			found[i] = id
		}
	}
	return found, nil
}

// Reachable returns how near the refs can come to then without moving a branch that is not
// the task's. HEAD is detached if its branch has moved, or is checked out elsewhere.
func (r Repo) Reachable(ctx context.Context, now, then Refs) (Refs, error) {
	want := then
	want.Ref = now.Ref // The branch may have been renamed.
	if then.HeadRef == then.Ref || then.HeadRef == now.Ref {
		want.HeadRef, want.Tip = now.Ref, then.Head
	}
	if now.HeadRef != now.Ref && (want.Tip != now.Tip || want.HeadRef == now.Ref) {
		holder, err := r.checkoutOf(ctx, now.Ref)
		if err != nil {
			return want, err
		}
		if holder != "" {
			return want, &CheckedOutError{Ref: now.Ref, Checkout: holder}
		}
	}
	if want.HeadRef == "" || want.HeadRef == want.Ref {
		return want, nil
	}

	tips, err := r.resolve(ctx, want.HeadRef)
	if err != nil {
		return want, err
	}
	holder, err := r.checkoutOf(ctx, want.HeadRef)
	inUse := holder != "" && now.HeadRef != want.HeadRef
	switch {
	case tips[0] == want.Head && !inUse:
	case want.Head == "":
		// A branch with no commit cannot be detached from, so the task's own takes its place.
		want.HeadRef, want.Head = want.Ref, want.Tip
	default:
		want.HeadRef = ""
	}
	return want, err
}

// Reaches reports whether a state's HEAD or branch has a commit in its history, or that is the state's base.
func (r Repo) Reaches(ctx context.Context, s State, commit string) (bool, error) {
	if commit == "" || commit == s.Base {
		return true, nil
	}
	args := []string{"rev-list", "-1", commit, "--not"}
	for _, tip := range []string{s.Head, s.Tip} {
		if tip != "" {
			args = append(args, tip)
		}
	}
	beyond, err := r.git.Text(ctx, append(args, "--")...)
	return beyond == "", err
}

// CheckedOutError means that another checkout is on the task's branch.
type CheckedOutError struct {
	Ref, Checkout string
}

func (e *CheckedOutError) Error() string { return e.Ref + " is checked out in " + e.Checkout }

// checkoutOf returns a checkout that is on a branch, or "".
func (r Repo) checkoutOf(ctx context.Context, ref string) (string, error) {
	// The pattern also matches the refs below it.
	listing, err := r.git.Text(ctx, "for-each-ref", "--format=%(refname) %(worktreepath)", ref)
	checkout, _ := strings.CutPrefix(listing, ref+" ")
	if checkout == listing {
		return "", err
	}
	return checkout, err
}

// restoreRefs fails if someone has moved the task's branch since now was read.
func (r Repo) restoreRefs(ctx context.Context, now, want Refs) error {
	if want.Tip != now.Tip {
		if err := r.moveBranch(ctx, want.Ref, now.Tip, want.Tip); err != nil {
			return err
		}
	}
	if want.HeadRef == now.HeadRef && (want.HeadRef != "" || want.Head == now.Head) {
		return nil
	}
	defer failpoint.Around("rewind: move HEAD")()
	if want.HeadRef == "" {
		return r.git.Run(ctx, "update-ref", "--no-deref", "-m", reflogMessage, "HEAD", want.Head)
	}
	return r.git.Run(ctx, "symbolic-ref", "-m", reflogMessage, "HEAD", want.HeadRef)
}

// moveBranch does not follow a branch that has been made an alias of another.
func (r Repo) moveBranch(ctx context.Context, ref, from, to string) error {
	defer failpoint.Around("rewind: move the branch")()
	if to == "" {
		return r.git.Run(ctx, "update-ref", "--no-deref", "-m", reflogMessage, "-d", ref, from)
	}
	return r.git.Run(ctx, "update-ref", "--no-deref", "--create-reflog", "-m", reflogMessage, ref, to, from)
}
