package git

import (
	"context"
	"slices"
	"strings"
)

// Untracked lists what is neither tracked nor ignored. Git does not look into a
// nested repository, and gives its folder with a final slash.
func (g Git) Untracked(ctx context.Context) ([]string, error) {
	return g.Paths(ctx, "ls-files", "-z", "--others", "--exclude-standard")
}

// Ignored lists what is ignored. A folder, with a final slash, stands for all that it holds.
func (g Git) Ignored(ctx context.Context) ([]string, error) {
	return g.Paths(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
}

// Skipped is what AddAll left out.
type Skipped struct {
	// Repositories are nested ones. Git would add each as a pointer to a commit that nobody else has.
	Repositories []string
	// Excluded are those of the caller's paths that were there to be added.
	Excluded []string
}

// pathspecs names all but what was skipped.
func (s Skipped) pathspecs() []string {
	pathspecs := []string{"."}
	for _, path := range slices.Concat(s.Repositories, s.Excluded) {
		pathspecs = append(pathspecs, ":(exclude,literal)"+path)
	}
	return pathspecs
}

// AddAll runs `git add --all` on the directory. It takes in files outside a sparse checkout's
// cone, and leaves out nested repositories and those of the excluded paths that are untracked.
// An excluded path with a final slash is a folder, and stands for all that it holds.
func (g Git) AddAll(ctx context.Context, excluded []string) (Skipped, error) {
	_, skipped, err := g.newFiles(ctx, excluded)
	if err != nil {
		return skipped, err
	}
	return skipped, g.add(ctx, skipped.pathspecs())
}

// Git matches each file against each pathspec, so naming the files pays only for a few.
const fewNewFiles = 16

// addNames records only the names of the new files that AddAll would add.
func (g Git) addNames(ctx context.Context, excluded []string) (Skipped, error) {
	files, skipped, err := g.newFiles(ctx, excluded)
	if err != nil || len(files) == 0 {
		return skipped, err
	}
	if len(files) <= fewNewFiles {
		var pathspecs []string
		for _, path := range files {
			pathspecs = append(pathspecs, ":(literal)"+path)
		}
		// This spares git a second look at the whole tree, but it fails if a file has just gone.
		if err := g.add(ctx, pathspecs, "--intent-to-add"); ExitCode(err) <= 0 {
			return skipped, err
		}
	}
	return skipped, g.add(ctx, skipped.pathspecs(), "--intent-to-add")
}

// newFiles sorts what is untracked into the files to add and the paths to leave out.
func (g Git) newFiles(ctx context.Context, excluded []string) (files []string, skipped Skipped, _ error) {
	untracked, err := g.Untracked(ctx)
	if err != nil {
		return nil, skipped, err
	}
	for _, path := range untracked {
		folder, isRepository := strings.CutSuffix(path, "/")
		exclusion := slices.IndexFunc(excluded, func(e string) bool {
			return e == path || strings.HasSuffix(e, "/") && strings.HasPrefix(path, e)
		})
		switch {
		case exclusion >= 0:
			skipped.Excluded = append(skipped.Excluded, excluded[exclusion])
		case isRepository:
			skipped.Repositories = append(skipped.Repositories, folder)
		default:
			files = append(files, path)
		}
	}
	skipped.Excluded = slices.Compact(skipped.Excluded)
	return files, skipped, nil
}

func (g Git) add(ctx context.Context, pathspecs []string, flags ...string) error {
	args := append([]string{"add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"}, flags...)
	sparse, err := g.Lookup(ctx, "config", "--type=bool", "--get", "core.sparseCheckout")
	if err != nil {
		return err
	}
	// The flag came with git 2.34, so only a checkout that needs it gets it.
	if sparse == "true" {
		args = append(args, "--sparse")
	}
	return g.Pipe(ctx, strings.NewReader(strings.Join(pathspecs, "\x00")), nil, args...)
}

// CommitAsRecoup makes a commit of a tree that is on no branch, or returns "" if the parent
// has the very tree. It takes the parent's time, so the same work always gives the same commit.
func (g Git) CommitAsRecoup(ctx context.Context, tree, parent, message string) (string, error) {
	facts, err := g.Text(ctx, "log", "-1", "--no-show-signature", "--format=%T %ct", parent, "--")
	parentTree, seconds, _ := strings.Cut(facts, " ")
	if err != nil || tree == parentTree {
		return "", err
	}
	return g.AsRecoup(seconds).Text(ctx, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree)
}

// AsRecoup returns a Git whose commits are Recoup's own, and dated so many seconds after 1970.
func (g Git) AsRecoup(seconds string) Git {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		g = g.With(role+"_NAME=Recoup", role+"_EMAIL=recoup@localhost", role+"_DATE=@"+seconds+" +0000")
	}
	return g
}

// WithPrivateIndex returns a Git that uses another file as its index. Each setting that it
// overrides would have git write into the user's .git, or leave files out.
func (g Git) WithPrivateIndex(file string) Git {
	g = g.With("GIT_INDEX_FILE=" + file).WithoutHooks()
	for _, key := range []string{"core.splitIndex", "core.fsmonitor", "core.sparseCheckout", "core.ignoreStat", "submodule.recurse"} {
		g = g.WithSetting(key, "false")
	}
	return g
}

// CheckOutFiles writes some files of a commit into dir as a checkout would: with its line
// endings, and through its filters. It leaves an index beside dir.
func (g Git) CheckOutFiles(ctx context.Context, commit string, paths []string, dir string) error {
	g = g.In(dir).With("GIT_WORK_TREE=" + dir).WithPrivateIndex(dir + ".index")
	if err := g.Run(ctx, "read-tree", commit); err != nil {
		return err
	}
	return g.Pipe(ctx, strings.NewReader(strings.Join(paths, "\x00")), nil, "checkout-index", "-z", "--stdin")
}
