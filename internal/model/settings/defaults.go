package settings

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/sources"
)

// Defaults returns the file's defaults for work in a directory, or on a URL. The nearest
// entry wins, key by key.
func (r Resolver) Defaults(ctx context.Context, place string) Defaults {
	var entries []Defaults
	if sources.IsURL(place) {
		entries = r.File.entriesForURL(place)
	} else if len(r.File.Repositories) > 0 {
		entries = r.entriesForDirectory(ctx, place)
	}
	d := r.File.Defaults
	for _, entry := range entries {
		if entry.Agent != "" && entry.Agent != d.Agent {
			d.Agent, d.Model = entry.Agent, "" // A model belongs to its agent.
		}
		d.Model = cmp.Or(entry.Model, d.Model)
		d.Gate = cmp.Or(entry.Gate, d.Gate)
		d.Permissions = cmp.Or(entry.Permissions, d.Permissions)
		d.Setup = cmp.Or(entry.Setup, d.Setup)
		d.Host = cmp.Or(entry.Host, d.Host)
		d.RedBase = cmp.Or(entry.RedBase, d.RedBase)
		d.KeepGoing = cmp.Or(entry.KeepGoing, d.KeepGoing)
		if entry.Fallback != nil {
			d.Fallback = entry.Fallback
		}
		d.Spares = cmp.Or(entry.Spares, d.Spares)
		d.Branch = cmp.Or(entry.Branch, d.Branch)
		if entry.ReviewBots != nil {
			d.ReviewBots = entry.ReviewBots
		}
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
func (r Resolver) entriesForDirectory(ctx context.Context, place string) (entries []Defaults) {
	dir, err := r.Disk.Canonical(place)
	if err != nil {
		return nil // A path that does not resolve matches nothing.
	}
	byPath := map[string]Defaults{}
	for name, entry := range r.File.Repositories {
		if path, err := r.Disk.Canonical(ExpandHome(name)); err == nil && filepath.IsAbs(ExpandHome(name)) {
			byPath[path] = entry
		}
	}

	top, mainTop, linked := r.Disk.LinkedWorktree(ctx, dir)
	if !linked {
		top, mainTop = dir, dir
	}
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

// Usual returns the agent and the gate that a task in a place gets unless it names its own. Either may be empty.
func (r Resolver) Usual(ctx context.Context, place string) (agent, gate string) {
	defaults := r.Defaults(ctx, place)
	return AgentRequest{}.name(defaults), commandLine(nil, "RECOUP_GATE", defaults.Gate)
}

// ConfiguredRepositories returns the URLs and the checkouts that the file has entries for.
func (r Resolver) ConfiguredRepositories(ctx context.Context) (places []string) {
	for _, name := range slices.Sorted(maps.Keys(r.File.Repositories)) {
		if sources.IsURL(name) {
			places = append(places, name)
		} else if top := r.Disk.Top(ctx, ExpandHome(name)); top != "" {
			places = append(places, top)
		}
	}
	return places
}
