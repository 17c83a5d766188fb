package repository

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
)

// Remote returns the remote that the repository's work goes to, or "" if it has none.
func (r *Repository) Remote(ctx context.Context) (string, error) {
	remotes, err := r.remotes(ctx)
	return r.choose(ctx, remotes), err
}

func (r *Repository) remotes(ctx context.Context) ([]string, error) {
	out, err := r.git.Text(ctx, "remote")
	return strings.Fields(out), r.unusable(err)
}

func (r *Repository) choose(ctx context.Context, remotes []string) string {
	if len(remotes) <= 1 {
		return strings.Join(remotes, "")
	}
	branch, _ := r.git.Text(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // Detached, it has no upstream.
	for _, name := range []string{r.config(ctx, "checkout.defaultRemote"), r.config(ctx, "branch."+branch+".remote"), "origin", "upstream"} {
		if slices.Contains(remotes, name) {
			return name
		}
	}
	return remotes[0]
}

// URL returns a remote's URL as it is written, before any insteadOf.
func (r *Repository) URL(ctx context.Context, remote string) string {
	return r.config(ctx, "remote."+remote+".url")
}

// advertisement is what a remote has now.
type advertisement struct {
	refs refs
	// head is the default branch, or "" if the remote's HEAD leads nowhere.
	head string
}

var symbolicHead = regexp.MustCompile(`(?m)^ref: refs/heads/(\S+)\tHEAD$`)

// ask lists a remote's branches, and any of the other refs.
func (r *Repository) ask(ctx context.Context, remote string, others ...string) (advertisement, error) {
	out, err := r.git.Remote(ctx, git.QueryTimeout, append([]string{"ls-remote", "--symref", "--", remote, "HEAD", "refs/heads/*"}, others...)...)
	if err != nil {
		return advertisement{}, r.RemoteFault(err, remote)
	}
	ad := advertisement{refs: parseRefs(out)}
	if match := symbolicHead.FindStringSubmatch(out); match != nil && ad.refs["refs/heads/"+match[1]] != "" {
		ad.head = match[1]
	}
	return ad, nil
}

// InPlaceOf returns a branch, unless the remote is known to lack it, and then its default.
func (r *Repository) InPlaceOf(ctx context.Context, remote, branch string) string {
	if ad, _ := r.ask(ctx, remote); ad.refs["refs/heads/"+branch] == "" && ad.head != "" {
		return ad.head
	}
	return branch
}

// fetch makes a ref of the repository's point to what the remote has. Launches
// that wait for the lock find that done, and so share one fetch.
func (r *Repository) fetch(ctx context.Context, remote, from, to, want string) error {
	current := func() bool {
		have, err := r.git.Text(ctx, "rev-parse", "--quiet", "--verify", to)
		return err == nil && have == want
	}
	if current() {
		return nil
	}
	if err := r.matchFormat(ctx, want); err != nil {
		return err
	}
	return r.Locked(ctx, func(g git.Git) error {
		if current() {
			return nil
		}
		// Without --refmap, the user's own refspecs could move their branches.
		_, err := g.Remote(ctx, git.TransferTimeout, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc",
			"--refmap=", "--", remote, "+"+from+":"+to)
		// The user's own fetch, or their editor's, may have taken the ref's lock and done the work.
		if err == nil || current() {
			return nil
		}
		if exit, ok := errors.AsType[*git.ExitError](err); ok && !connectionFailed.Match(exit.Stderr) && !refused.Match(exit.Stderr) {
			return git.Quote(err, apierr.RepositoryUnusable, "the remote answers, but git could not fetch %s into %s", from, r.Name)
		}
		return r.RemoteFault(err, remote)
	})
}

// connectionFailed matches git's words for a transfer that could not begin, or broke off.
var connectionFailed = regexp.MustCompile(`unable to (access|connect)|Could not read from remote|RPC failed|early EOF|unexpected disconnect|hung up unexpectedly`)

// Every failure to reach a remote exits with 128, so here git's words must do.
var refused = regexp.MustCompile(`could not read (Username|Password)|Authentication failed|returned error: 40[13]|` +
	`Permission denied \(|Host key verification failed|Repository not found|Permission to \S+ denied`)

// IsCutOff reports whether a failure of git.Remote was one of the network's, and not a refusal.
func IsCutOff(err error) bool {
	exit, ok := errors.AsType[*git.ExitError](err)
	return errors.Is(err, git.ErrNoAnswer) || ok && connectionFailed.Match(exit.Stderr) && !refused.Match(exit.Stderr)
}

// RemoteFault gives a category to a failure of git.Remote.
func (r *Repository) RemoteFault(err error, remote string) error {
	which := "the remote " + remote + " of " + r.Name
	if r.isMirror {
		which = r.Name
	}
	if errors.Is(err, git.ErrNoAnswer) {
		return apierr.Fault(apierr.RemoteUnreachable, nil, "%s gave no answer in time; check the network, and that no credential helper waits for you", which)
	} else if exit, ok := errors.AsType[*git.ExitError](err); ok && refused.Match(exit.Stderr) {
		return git.Fault(err, apierr.RemoteAuthFailed, "%s refused git's credentials, or git does not trust it; make `git ls-remote` work for it with no prompt", which)
	}
	return git.Quote(err, apierr.RemoteUnreachable, "cannot reach %s", which)
}
