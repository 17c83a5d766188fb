package checkpoint

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// remove takes away the task as `task rm --force` does, and then prunes its commits.
func (f *fixture) remove() {
	check(f.t, f.server.Retire(f.t.Context(), task))
	check(f.t, f.server.layouts.Adopt(task, nil))
	testenv.Sh(f.t, f.repo, "rm -r "+f.dir+"; git worktree prune; git branch -D work; "+prune)
}

// tryRestore puts the exported work on the branch "restored".
func (f *fixture) tryRestore() (leftOut string, _ error) {
	known := []string{testenv.Sh(f.t, f.repo, "git rev-parse HEAD"), strings.Repeat("f", 40)}
	stream, err := f.client.ExportWork(f.t.Context(), &executorv1.ExportWorkRequest{WorkspaceId: task, SourceId: "main", KnownCommits: known, EnvironmentId: "test"})
	var commit string
	var bundle []byte
	err = receive(stream, err, func(m *executorv1.ExportWorkResponse) {
		commit, bundle = commit+m.GetCommit(), append(bundle, m.GetData()...)
		leftOut += string(bytes.Join(m.GetLeftOut(), nil))
	})
	if err != nil {
		return "", err
	}
	if len(bundle) > 0 {
		file := filepath.Join(f.t.TempDir(), "bundle")
		check(f.t, os.WriteFile(file, bundle, 0o600))
		testenv.Sh(f.t, f.repo, "git bundle unbundle "+file)
	}
	testenv.Sh(f.t, f.repo, "git branch restored "+commit+"; git fsck")
	return leftOut, nil
}

func TestARemovedTasksWorkIsExported(t *testing.T) {
	const uncommitted = "Work that was not committed"
	for name, c := range map[string]struct{ script, subjects, changes, leftOut string }{
		"nothing":       {script: "true"},
		"commits":       {script: "echo 1 >a; git commit -qam one", subjects: "one", changes: "M\ta"},
		"all kinds":     {script: "echo 1 >a; git commit -qam one; rm b; echo 1 >c; touch x.log y.log; git add -f y.log", subjects: uncommitted + "\none", changes: "M\ta\nD\tb\nA\tc\nA\ty.log"},
		"a hidden edit": {script: "git update-index --skip-worktree a b; echo 1 >a; rm b", subjects: uncommitted, changes: "M\ta"},
		"a large file":  {script: "dd if=/dev/null of=a bs=1048576 seek=101", leftOut: "a"},
		"a left branch": {script: "echo 1 >a; git commit -qam one; git switch -q --detach main", subjects: uncommitted + "\none"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, project)
			f.turn(c.script)
			f.remove()
			f.restart()
			check(t, f.server.store.Sweep(t.Context(), time.Now()))
			wantEqual(t, "left out", testenv.Must(f.tryRestore())(t), c.leftOut)
			wantEqual(t, "the commits", testenv.Sh(t, f.repo, "git log --topo-order --format=%s main..restored"), c.subjects)
			wantEqual(t, "the changes", testenv.Sh(t, f.repo, "git diff --name-status --no-renames main restored"), c.changes)
		})
	}
}

func TestExportedWorkGoesThroughTheCleanFilters(t *testing.T) {
	f := start(t, "echo 'vault filter=cipher' >.gitattributes")
	f.turn("echo plain >vault")
	f.remove()
	testenv.Sh(t, f.repo, "git config filter.cipher.clean false")
	_, err := f.tryRestore()
	wantRefusal(t, err, apierr.Faulted, "filter")

	testenv.Sh(t, f.repo, "git config filter.cipher.clean 'tr a-z n-za-m'")
	testenv.Must(f.tryRestore())(t)
	wantEqual(t, "what is committed", testenv.Sh(t, f.repo, "git cat-file blob restored:vault"), "cynva")
}

func TestTheFilesAreExportedThoughTheirHistoryIsLost(t *testing.T) {
	f := start(t, project)
	f.turn("echo work >a; git commit -qam one")
	testenv.Sh(t, f.repo, "git commit -q --amend -m rewritten")
	f.remove()
	testenv.Must(f.tryRestore())(t)
	wantEqual(t, "the files", testenv.Sh(t, f.repo, "git show restored:a restored:b"), "work\nbase")
}
