package merge

import (
	"context"
	"slices"
	"strings"
)

// commit is one of the task's own.
type commit struct {
	id, tree string
	parents  []string
	// author is the variables that make a new commit the same author's, at the same time.
	author  []string
	message string
}

func (c commit) subject() string {
	subject, _, _ := strings.Cut(c.message, "\n")
	return subject
}

// listCommits returns those of some revisions, parents first.
func (o objects) listCommits(ctx context.Context, revisions ...string) (commits []commit, _ error) {
	const fields = 7
	args := []string{"log", "--reverse", "--topo-order", "-z", "--no-show-signature", "--no-mailmap", "--no-notes", "--encoding=UTF-8",
		"--date=raw", "--format=%H%n%T%n%P%n%an%n%ae%n%ad%n%B"}
	entries, err := o.git.Paths(ctx, slices.Concat(args, revisions, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		f := strings.SplitN(entry, "\n", fields)
		commits = append(commits, commit{
			id:      f[0],
			tree:    f[1],
			parents: strings.Fields(f[2]),
			author:  []string{"GIT_AUTHOR_NAME=" + f[3], "GIT_AUTHOR_EMAIL=" + f[4], "GIT_AUTHOR_DATE=@" + f[5]},
			message: f[6],
		})
	}
	return commits, nil
}

// writer makes commits as the user, and signs them if they sign theirs.
type writer struct {
	objects
	signs bool
}

func (o objects) writer(ctx context.Context) (writer, error) {
	signs, err := o.git.Lookup(ctx, "config", "--type=bool", "--get", "commit.gpgSign")
	return writer{objects: o, signs: signs == "true"}, err
}

func (w writer) write(ctx context.Context, c commit) (string, error) {
	args := []string{"commit-tree", c.tree}
	for _, parent := range c.parents {
		args = append(args, "-p", parent)
	}
	if w.signs {
		args = append(args, "--gpg-sign")
	}
	var id strings.Builder
	err := w.git.With(c.author...).WithSetting("i18n.commitEncoding", "UTF-8").Pipe(ctx, strings.NewReader(c.message), &id, args...)
	return strings.TrimSpace(id.String()), err
}

// writeLine makes the commits one on top of the other, and returns the last.
func (w writer) writeLine(ctx context.Context, tip string, commits []commit) (_ string, err error) {
	for _, c := range commits {
		c.parents = []string{tip}
		if tip, err = w.write(ctx, c); err != nil {
			return "", err
		}
	}
	return tip, nil
}

// squash returns one commit that says what several did.
func squash(commits []commit, title, tree string) commit {
	if len(commits) == 1 {
		return commit{tree: tree, author: commits[0].author, message: commits[0].message}
	}
	lines := []string{title, ""}
	for _, c := range commits {
		if len(c.parents) == 1 && c.subject() != title {
			lines = append(lines, "* "+strings.TrimSpace(c.message))
		}
	}
	return commit{tree: tree, message: strings.TrimSpace(strings.Join(lines, "\n")) + "\n"}
}
