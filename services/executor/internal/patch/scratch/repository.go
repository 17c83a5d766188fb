package scratch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/treecopy"
	"github.com/recoup/recoup/services/executor/internal/gitstate"
	"github.com/recoup/recoup/services/executor/internal/tree"
)

// copyRepository gives the copy of dir a repository of its own, which borrows
// the original's objects and has no way to write to it.
func (c *copier) copyRepository(ctx context.Context, dir string) error {
	repo, err := gitstate.RepositoryAt(ctx, c.git, c.live(dir))
	if err == nil && repo.Exists() {
		err = shareObjects(ctx, c.git.In(c.live(dir)), repo, filepath.Join(c.copy(dir), ".git"))
	}
	if err != nil && c.state.Ignored.Covers(dir) {
		// A broken checkout among the dependencies is no reason to give up.
		return os.RemoveAll(filepath.Join(c.copy(dir), ".git"))
	}
	return err
}

func shareObjects(ctx context.Context, g git.Git, repo gitstate.Repository, gitDir string) error {
	// Refs are asked for, not copied, since git has more than one way to store them.
	refs, err := g.Text(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		return err
	}
	head, err := headOf(ctx, g)
	if err != nil {
		return err
	}
	settings, err := g.Text(ctx, "config", "--list", "-z")
	if err != nil {
		return err
	}
	for _, dir := range []string{"objects/info", "refs/heads", "refs/tags", "info"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(gitDir, dir), 0o755))
	}
	for name, text := range map[string]string{
		"HEAD":                    head,
		"packed-refs":             refs,
		"config":                  harmlessConfig(settings),
		"objects/info/alternates": tree.Quote(filepath.Join(repo.CommonDir, "objects")),
	} {
		if text != "" {
			err = errors.Join(err, os.WriteFile(filepath.Join(gitDir, name), []byte(text+"\n"), 0o644))
		}
	}
	own := []string{"index", "info/sparse-checkout"}
	entries, listErr := os.ReadDir(repo.GitDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			own = append(own, entry.Name())
		}
	}
	return errors.Join(err, listErr,
		g.CopyFilterKeys(ctx, repo.CommonDir, gitDir),
		copyIfPresent(repo.GitDir, gitDir, own...),
		copyIfPresent(repo.CommonDir, gitDir, "shallow", "info/exclude", "info/attributes"))
}

func headOf(ctx context.Context, g git.Git) (string, error) {
	branch, err := g.Text(ctx, "symbolic-ref", "-q", "HEAD")
	if git.ExitCode(err) == 1 {
		return g.Text(ctx, "rev-parse", "HEAD")
	}
	return "ref: " + branch, err
}

// copyIfPresent keeps times too: by the index's, git knows which entries to doubt.
func copyIfPresent(from, to string, names ...string) error {
	for _, name := range names {
		err := treecopy.File(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// harmless are the settings that say how files are read and who commits. Remotes,
// hooks and core.worktree, which all lead back out of the copy, are not among them.
var harmless = regexp.MustCompile(`^(user\..*|filter\..*|index\.sparse|extensions\.objectformat|` +
	`core\.(repositoryformatversion|autocrlf|eol|safecrlf|whitespace|filemode|symlinks|ignorecase|precomposeunicode|` +
	`excludesfile|attributesfile|sparsecheckout|sparsecheckoutcone))$`)

// The copied files have new inodes but their old sizes and times. Going by those
// alone, git need not read them all again.
const ownConfig = `[core]
	checkStat = minimal
	trustctime = false
	fsmonitor = false
[gc]
	auto = 0
[maintenance]
	auto = false`

// harmlessConfig turns the output of `git config --list -z` into a config file.
func harmlessConfig(settings string) string {
	var config strings.Builder
	for setting := range strings.SplitSeq(settings, "\x00") {
		key, value, hasValue := strings.Cut(setting, "\n")
		if !harmless.MatchString(key) {
			continue
		}
		section, name, _ := strings.Cut(key, ".")
		if i := strings.LastIndexByte(name, '.'); i >= 0 {
			section, name = section+" "+tree.Quote(name[:i]), name[i+1:]
		}
		if !hasValue {
			value = "true"
		}
		fmt.Fprintf(&config, "[%s]\n\t%s = %s\n", section, name, tree.Quote(value))
	}
	return config.String() + ownConfig
}
