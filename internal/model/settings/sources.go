package settings

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// SourcesRequest says what goes into a workspace.
type SourcesRequest struct {
	// Repositories are each written PATH|URL[#BASE].
	Repositories []string
	Folders      []string
	// Mode is worktree by default.
	Mode   materializerv1.SourceMode
	Branch string
	// PullRequest is the URL of one in the first repository.
	PullRequest string
	// Setup runs in each fresh worktree. An empty one turns the file's off.
	Setup      *string
	StrictBase bool
}

// Sources returns the sources that a request names, which may be none.
func (r Resolver) Sources(ctx context.Context, req SourcesRequest) (all []*materializerv1.Source, _ error) {
	repositories := req.Repositories
	if len(repositories) == 0 && req.PullRequest != "" {
		pr, err := sources.ParsePullRequest(req.PullRequest)
		if err != nil {
			return nil, inField(FieldPullRequest, err)
		}
		repositories = []string{pr.RepositoryURL()}
		if IsInCloneOf(ctx, r.Disk, pr.Project) {
			repositories = []string{"."}
		}
	}
	for _, repository := range repositories {
		source, err := r.repository(ctx, req, repository)
		if err != nil {
			return nil, inField(FieldRepository, err)
		}
		all = append(all, source)
		req.PullRequest = "" // It is only the first one's.
	}
	for _, folder := range req.Folders {
		source, err := r.folder(folder)
		if err != nil {
			return nil, inField(FieldFolder, err)
		}
		all = append(all, source)
	}
	return all, nil
}

func (r Resolver) repository(ctx context.Context, req SourcesRequest, given string) (*materializerv1.Source, error) {
	repository, base, err := splitBase(r.Disk, given)
	if err != nil {
		return nil, err
	}
	source := &materializerv1.Source{
		Repository:  repository,
		Base:        base,
		Mode:        cmp.Or(req.Mode, materializerv1.SourceMode_SOURCE_MODE_WORKTREE),
		Branch:      req.Branch,
		PullRequest: req.PullRequest,
		StrictBase:  req.StrictBase,
	}
	var usualSetup string
	if !sources.IsLink(source) {
		defaults := r.Defaults(ctx, repository)
		usualSetup, source.BranchTemplate = defaults.Setup, defaults.Branch
	}
	if setup := commandLine(req.Setup, "RECOUP_SETUP", usualSetup); setup != "" {
		source.Setup = &commonv1.Command{Line: setup}
	}
	return source, check(source)
}

func (r Resolver) folder(given string) (*materializerv1.Source, error) {
	path, err := Abs(r.Disk, given)
	if err != nil {
		return nil, err
	}
	source := &materializerv1.Source{Folder: path}
	return source, check(source)
}

// check leaves a source as it is: the server must still get the credentials in its URL.
func check(source *materializerv1.Source) error {
	_, _, err := sources.Clean(source)
	return err
}

// splitBase reads PATH|URL[#BASE]. A directory may have a # or a colon in its name,
// and a branch a #, so the longest start that exists is the path.
func splitBase(disk Disk, given string) (repository, base string, err error) {
	repository = given
	// Emacs names its locks ".#FILE".
	for strings.Contains(repository, "#") && (!disk.Exists(repository) || strings.HasPrefix(repository, ".#")) {
		i := strings.LastIndexByte(repository, '#')
		repository, base = given[:i], given[i+1:]
	}
	if !sources.IsURL(repository) || disk.Exists(repository) {
		repository, err = Abs(disk, cmp.Or(repository, "."))
	}
	return repository, base, err
}

// IsInCloneOf reports whether the working directory is in a clone of a project.
func IsInCloneOf(ctx context.Context, disk Disk, project sources.Project) bool {
	return slices.ContainsFunc(disk.RemoteURLs(ctx), func(url string) bool {
		found, ok := sources.ProjectOf(url)
		host, _, _ := strings.Cut(project.Host, ":") // A remote's project has no port.
		return ok && found.Host == host && found.HasNameOf(project)
	})
}

// setDirectory gives a source the folder to work in, and returns the place whose settings
// then hold. A path that leads from the working directory into the source is taken as it
// is, and any other from the source's top.
func (r Resolver) setDirectory(ctx context.Context, source *materializerv1.Source, given string) (place string, err error) {
	fromHere, err := Abs(r.Disk, given)
	if err != nil {
		return "", inField(FieldDirectory, err)
	}
	place, dir := sources.Place(source), given
	if top := r.topOf(ctx, source); top != "" {
		if resolved, err := r.Disk.Canonical(fromHere); err == nil && paths.Within(top, resolved) {
			dir, _ = filepath.Rel(top, resolved) // It lies within.
		}
		place = filepath.Join(top, dir)
	}
	if !filepath.IsLocal(dir) {
		return "", invalid(FieldDirectory, "--dir %s is not inside %s; name one of its folders", given, sources.Place(source))
	}
	source.Directory = filepath.ToSlash(dir)
	return place, inField(FieldDirectory, check(source))
}

// topOf returns the top of a source's files on this machine, or "" if it has none here.
func (r Resolver) topOf(ctx context.Context, source *materializerv1.Source) string {
	top := source.GetFolder()
	if repository := source.GetRepository(); repository != "" && !sources.IsURL(repository) {
		// A bare repository has no top, and the launch reports one that is missing.
		top = r.Disk.Top(ctx, repository)
	}
	if top == "" || !r.Disk.Exists(top) {
		return ""
	}
	top, _ = r.Disk.Canonical(top) // It has just been found.
	return top
}
