package repository

import (
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
)

// CheckLandsOn refuses a base that is no local branch, since a landing moves only those. It was asked for by name.
func (r *Resolver) CheckLandsOn(base Base, name string) error {
	cause, remedy := name+" is a tag or a commit", "give it a branch as its base (with --repo, as PATH#BRANCH)"
	switch {
	case r.local["refs/heads/"+base.Branch] != "":
		return nil
	case base.Branch != "":
		cause = base.Branch + " is only on the remote"
		remedy = r.adviceToMake(base.Branch)
	case name == sources.Head:
		cause = "its HEAD is detached"
	}
	return r.withAlternatives(apierr.Fault(apierr.BaseBranchMissing, nil,
		"the task has no branch to land on in %s, since %s; %s, or start a task without --land", r.Name, cause, remedy))
}

// ErrNoLocalBranch is the failure of a landing whose target is not there.
func (r *Resolver) ErrNoLocalBranch(name string) error {
	remedy := "make it, or name another"
	switch {
	case r.local["refs/tags/"+name] != "":
		remedy = "that is a tag, so name a branch"
	case r.local["refs/remotes/"+name] != "":
		remedy = "that is a remote's branch, and a landing pushes nothing, so name a local one"
	case r.local[r.tracking(name)] != "":
		remedy = r.adviceToMake(name) + ", or name another"
	}
	return apierr.Fault(apierr.BaseBranchMissing, nil, "%s has no local branch %s; %s with `recoup task land --into BRANCH`", r.Name, name, remedy)
}

// adviceToMake is for a branch that the remote has. It names the repository, since a task may have several.
func (r *Resolver) adviceToMake(branch string) string {
	return "make it here, as `" + commands.Join("git", "-C", r.Name, "branch", branch, r.remote+"/"+branch) + "` does"
}
