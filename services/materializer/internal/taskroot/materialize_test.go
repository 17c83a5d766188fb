package taskroot

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/proc"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

type fixture struct {
	t     *testing.T
	roots *Roots
	repo  string
}

func newFixture(t *testing.T) fixture {
	return fixture{t, testenv.Must(Open(t.TempDir()))(t), testenv.Repo(t, "echo 1 >file")}
}

// materialize makes a workspace with one source for each base.
func (f fixture) materialize(task string, bases ...string) (*pb.Workspace, error) {
	req := &pb.MaterializeRequest{TaskId: task, Title: "Mend it!"}
	for i, base := range bases {
		req.Sources = append(req.Sources, &pb.Source{Id: fmt.Sprint(i), Repository: f.repo, Base: base})
	}
	// A hook would leave this set, and git would then act on the wrong repository.
	env := testenv.Env().With("GIT_DIR=" + filepath.Join(f.repo, ".git"))
	return f.roots.Materialize(f.t.Context(), git.New(proc.NewSupervisor(f.t.TempDir()), env, ""), req, f.t.Logf)
}

func (f fixture) wantFault(category commonv1.FailureCategory, task string, bases ...string) {
	f.t.Helper()
	if _, err := f.materialize(task, bases...); err == nil || apierr.FaultOf(err).GetCategory() != category {
		f.t.Errorf("got %v, want %v", err, category)
	}
}

func TestManyAtOnce(t *testing.T) {
	f := newFixture(t)
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			if _, err := f.materialize(fmt.Sprint("task", i), ""); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if got := testenv.Sh(t, f.roots.dir, "cat */project/file"); got != strings.TrimSpace(strings.Repeat("1\n", 16)) {
		t.Errorf("the worktrees hold %q", got)
	}
}

func TestWorkIsKeptAndNamesAreUnique(t *testing.T) {
	f := newFixture(t)
	testenv.Sh(t, f.repo, "git branch recoup; git tag v1")
	first := testenv.Must(f.materialize("t", "main", "v1"))(t)
	testenv.Sh(t, first.GetDirectory(), "echo mine >project-2/file")
	again := testenv.Must(f.materialize("t", "main", "v1"))(t)
	if c := again.GetSources()[1].GetCheckout(); c.GetBranch() != "recoup-mend-it-t-2" || c.GetBaseRef() != "refs/tags/v1" || testenv.Sh(t, c.GetPath(), "cat file") != "mine" {
		t.Errorf("the second source is %v", c)
	}
}

func TestAFailureLeavesNothing(t *testing.T) {
	f := newFixture(t)
	const state = "git for-each-ref; git worktree list; git status --porcelain"
	before := testenv.Sh(t, f.repo, state)
	f.wantFault(apierr.BaseBranchMissing, "t", "main", "--help")
	if after := testenv.Sh(t, f.repo, state); after != before {
		t.Errorf("the repository was\n%s\nand is\n%s", before, after)
	}

	testenv.Sh(t, f.repo, "echo 'file filter=x' >.git/info/attributes; git config filter.x.smudge false; git config filter.x.clean cat; git config filter.x.required true")
	f.wantFault(apierr.Generic, "t", "main")
	if after := testenv.Sh(t, f.repo, state); after != before || len(testenv.Must(os.ReadDir(f.roots.dir))(t)) > 0 {
		t.Errorf("after a failed checkout there is\n%s\n%s", after, testenv.Sh(t, f.roots.dir, "find ."))
	}
}

func TestWhatACrashLeftStagedIsMadeAgain(t *testing.T) {
	f := newFixture(t)
	w := testenv.Must(f.materialize("t", ""))(t)
	rt := testenv.Must(f.roots.claim("t", "Mend it!"))(t)
	rt.Entries[0].Staged = true
	testenv.Must(rt, rt.save())(t)
	testenv.Sh(t, w.GetDirectory(), "rm file")

	again := testenv.Must(f.materialize("t", ""))(t)
	if got := testenv.Sh(t, again.GetDirectory(), "cat file; git branch --format='%(refname:short)'"); got != "1\nmain\nrecoup/mend-it-t" {
		t.Errorf("got %q", got)
	}
}

func TestWhatRecoupDidNotMakeIsNeverTouched(t *testing.T) {
	for name, script := range map[string]string{
		"a link for the root":     "mv mend-it-t elsewhere; ln -s elsewhere mend-it-t",
		"a link for the marker":   "mv mend-it-t/.recoup-task.json .; ln -s ../.recoup-task.json mend-it-t/",
		"no marker":               "rm mend-it-t/.recoup-task.json",
		"another task's marker":   `printf '{"version":1,"data":{"task_id":"other"}}' >mend-it-t/.recoup-task.json`,
		"a plain folder in place": "rm mend-it-t/project/.git",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			testenv.Must(f.materialize("t", ""))(t)
			before := testenv.Sh(t, f.roots.dir, script+"; find . | sort")
			f.wantFault(apierr.WorkspaceConflict, "t", "")
			if after := testenv.Sh(t, f.roots.dir, "find . | sort"); after != before {
				t.Errorf("there was\n%s\nand is\n%s", before, after)
			}
		})
	}
}
