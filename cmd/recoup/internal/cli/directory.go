package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/sources"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// setDirectory reads --dir into a source, and returns the place whose settings then hold.
// A path that leads from here into the source is taken as it is, and any other from the source's top.
func setDirectory(ctx context.Context, source *materializerv1.Source, given string) (place string, err error) {
	fromHere, err := absolute(given)
	if err != nil {
		return "", err
	}
	place, dir := sources.Place(source), given
	if top := topOf(ctx, source); top != "" {
		if resolved, err := paths.Canonical(fromHere); err == nil && paths.Within(top, resolved) {
			dir, _ = filepath.Rel(top, resolved) // It lies within.
		}
		place = filepath.Join(top, dir)
	}
	if !filepath.IsLocal(dir) {
		return "", usage("--dir %s is not inside %s; name one of its folders", given, sources.Place(source))
	}
	source.Directory = filepath.ToSlash(dir)
	_, _, err = sources.Clean(source)
	return place, err
}

// topOf returns the top of a source's files on this machine, or "" if it has none here.
func topOf(ctx context.Context, source *materializerv1.Source) string {
	top := source.GetFolder()
	if repository := source.GetRepository(); repository != "" && !sources.IsURL(repository) {
		// A bare repository has no top, and the launch reports one that is missing.
		top, _ = git.Query(ctx, repository, "rev-parse", "--show-toplevel")
	}
	if _, err := os.Stat(top); err != nil {
		return ""
	}
	top, _ = filepath.EvalSymlinks(top) // It has just been found.
	return top
}
