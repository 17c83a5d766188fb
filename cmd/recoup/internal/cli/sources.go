package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/recoup/recoup/cmd/recoup/internal/config"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// sourceOptions say what goes into a workspace.
type sourceOptions struct {
	repos, folders          []string
	mode, branch, pr, setup string
	strictBase              bool

	flags *pflag.FlagSet
}

func (o *sourceOptions) define(flags *pflag.FlagSet) {
	o.flags = flags
	flags.StringArrayVar(&o.repos, "repo", nil, "work on the repository at `PATH|URL[#BASE]`; with no BASE, from its default branch")
	flags.StringArrayVar(&o.folders, "folder", nil, "link the folder at `PATH`; changes there are made to your own files")
	flags.StringVar(&o.mode, "mode", "worktree", "give each repository a worktree, or link your checkout as it is: `worktree|local`")
	flags.StringVar(&o.branch, "branch", "", "work on the branch `NAME`, going on from the remote's if it has one")
	flags.StringVar(&o.pr, "pr", "", "work on the GitHub pull request at `URL`, in the first repository")
	flags.StringVar(&o.setup, "setup", "", "run `COMMAND` in each fresh worktree")
	flags.BoolVar(&o.strictBase, "strict-base", false, "fail if the base is gone, and do not take the default branch")
}

// sources returns what the flags name. With orHere, no flag means this checkout as it stands.
func (o *sourceOptions) sources(ctx context.Context, file *config.File, orHere bool) (all []*materializerv1.Source, err error) {
	mode, ok := enum.Parse[materializerv1.SourceMode](o.mode)
	if !ok {
		return nil, usage("there is no mode %q; choose worktree or local", o.mode)
	}
	repos := o.repos
	if len(repos) == 0 && o.pr != "" {
		pr, err := sources.ParsePullRequest(o.pr)
		if err != nil {
			return nil, err
		}
		repos = []string{checkoutOf(ctx, pr.Project)}
	} else if len(repos)+len(o.folders) == 0 && orHere {
		repos = []string{".#" + sources.Head}
	}
	for i, repo := range repos {
		source := &materializerv1.Source{Mode: mode, Branch: o.branch, StrictBase: o.strictBase}
		if source.Repository, source.Base, err = splitBase(repo); err != nil {
			return nil, err
		}
		if i == 0 {
			source.PullRequest = o.pr
		}
		setup := o.setup
		if !o.flags.Changed("setup") && !sources.IsLink(source) {
			setup = cmp.Or(setup, file.For(source.GetRepository()).Setup)
		}
		if setup != "" {
			source.Setup = &commonv1.Command{Line: setup}
		}
		all = append(all, source)
	}
	for _, folder := range o.folders {
		if folder, err = absolute(folder); err != nil {
			return nil, err
		}
		all = append(all, &materializerv1.Source{Folder: folder})
	}
	for _, source := range all {
		if _, _, err := sources.Clean(source); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// splitBase reads PATH|URL[#BASE]. A directory may have a # or a colon in its name,
// and a branch a #, so the longest start that exists is the path.
func splitBase(arg string) (repository, base string, err error) {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	repository = arg
	// Emacs names its locks ".#FILE".
	for strings.Contains(repository, "#") && (!exists(repository) || strings.HasPrefix(repository, ".#")) {
		i := strings.LastIndexByte(repository, '#')
		repository, base = arg[:i], arg[i+1:]
	}
	if !sources.IsURL(repository) || exists(repository) {
		repository, err = absolute(cmp.Or(repository, "."))
	}
	return repository, base, err
}

func absolute(path string) (string, error) {
	if path == "" {
		return "", usage("a path is empty; write . for this directory")
	}
	path, err := filepath.Abs(path)
	if err == nil && !utf8.ValidString(path) {
		err = usage("the path %q is not UTF-8; rename the directory", path)
	}
	return path, err
}

// checkoutOf returns this checkout if it is a project's, and else the project's URL.
func checkoutOf(ctx context.Context, project sources.Project) string {
	urls, _ := environ.Command(ctx, "git", "config", "--get-regexp", `^remote\..*\.url$`).Output() // Outside a repository there are none.
	if slices.ContainsFunc(strings.Fields(string(urls)), func(url string) bool {
		found, ok := sources.ProjectOf(url)
		return ok && strings.EqualFold(found.URL(), project.URL())
	}) {
		return "."
	}
	return project.URL()
}
