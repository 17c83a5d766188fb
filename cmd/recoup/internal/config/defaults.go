package config

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/sources"
)

// For returns the defaults for work in a directory, or on a URL. The nearest entry wins, key by key.
func (f *File) For(place string) Defaults {
	var entries []Defaults
	if sources.IsURL(place) {
		entries = f.entriesForURL(place)
	} else if len(f.Repositories) > 0 {
		entries = f.entriesForDirectory(place)
	}
	d := f.Defaults
	for _, entry := range entries {
		if entry.Agent != "" && entry.Agent != d.Agent {
			d.Agent, d.Model = entry.Agent, "" // A model belongs to its agent.
		}
		d.Model, d.Gate, d.Permissions = cmp.Or(entry.Model, d.Model), cmp.Or(entry.Gate, d.Gate), cmp.Or(entry.Permissions, d.Permissions)
		d.Setup, d.Host = cmp.Or(entry.Setup, d.Setup), cmp.Or(entry.Host, d.Host)
		d.Allow = slices.Concat(d.Allow, entry.Allow)
	}
	return d
}

func (f *File) entriesForURL(url string) (entries []Defaults) {
	project, isProject := sources.ProjectOf(url)
	for _, name := range slices.Sorted(maps.Keys(f.Repositories)) {
		if other, _ := sources.ProjectOf(name); name == url || isProject && other == project {
			entries = append(entries, f.Repositories[name])
		}
	}
	return entries
}

// entriesForDirectory returns the entries that hold in a directory, the farthest first. In a
// linked worktree those of its repository hold too: they are nearer than the folders around
// either checkout, and farther than any for the worktree itself.
func (f *File) entriesForDirectory(place string) (entries []Defaults) {
	dir, err := paths.Canonical(place)
	if err != nil {
		return nil // A path that does not resolve matches nothing.
	}
	byPath := map[string]Defaults{}
	for name, entry := range f.Repositories {
		if path, err := paths.Canonical(expandHome(name)); err == nil && filepath.IsAbs(expandHome(name)) {
			byPath[path] = entry
		}
	}

	top, mainTop := checkoutsOf(dir)
	rel, _ := filepath.Rel(top, dir) // The one lies within the other.
	twin := filepath.Join(mainTop, rel)
	var around, repository, own []Defaults
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		switch holdsHere, holdsThere := paths.Within(path, dir), paths.Within(path, twin); {
		case holdsHere && paths.Within(top, path):
			own = append(own, byPath[path])
		case holdsThere && paths.Within(mainTop, path):
			repository = append(repository, byPath[path])
		case holdsHere || holdsThere:
			around = append(around, byPath[path])
		}
	}
	return slices.Concat(around, repository, own)
}

// checkoutsOf returns the top of the linked worktree that holds dir, and that of its
// repository's main checkout. Anywhere else, both are dir.
func checkoutsOf(dir string) (top, mainTop string) {
	out, err := git.Query(context.Background(), dir, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	found := strings.Split(out, "\n")
	if err != nil || len(found) != 3 || found[1] == found[2] {
		return dir, dir
	}
	// A bare repository has no checkout, and stands for itself.
	return filepath.Clean(found[0]), filepath.Clean(strings.TrimSuffix(found[2], "/.git"))
}
