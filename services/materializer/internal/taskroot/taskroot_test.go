//go:build unix

package taskroot

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/operation/operationtest"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
)

var testOwner = &pb.Owner{TaskId: "0123456789abcdef", Title: "Fix it"}

// testTask is a task whose root is at dir.
type testTask struct {
	t       *testing.T
	roots   *Roots
	dir     string
	sources []*pb.Source
}

func newTestTask(t *testing.T, sources ...*pb.Source) *testTask {
	home := testenv.Dir(t)
	return &testTask{
		t:       t,
		roots:   New(filepath.Join(home, "tasks"), repository.Store{Dir: home}, proc.Standalone()),
		dir:     filepath.Join(home, "tasks", "fix-it-01234567"),
		sources: sources,
	}
}

func (k *testTask) launch() (shown string, err error) {
	return operationtest.Run(k.t, testenv.Env(), func(ctx context.Context, op *operation.Op) error {
		workspace, err := k.roots.Materialize(ctx, op, &pb.MaterializeRequest{Owner: testOwner, Sources: k.sources})
		if err == nil {
			k.sources = workspace.GetSources()
		}
		return err
	})
}

func (k *testTask) remove(force bool) (shown string, err error) {
	return operationtest.Run(k.t, testenv.Env(), func(ctx context.Context, op *operation.Op) error {
		_, err := k.roots.Remove(ctx, op, &pb.RemoveSourcesRequest{Owner: testOwner, Sources: k.sources, Force: force})
		return err
	})
}

func (k *testTask) exists() bool {
	_, err := os.Lstat(k.dir)
	return err == nil
}

func folderSource(t *testing.T, name string) *pb.Source {
	dir := testenv.Dir(t)
	testenv.Sh(t, dir, "mkdir "+name+"; echo mine >"+name+"/f")
	return &pb.Source{Id: name, Folder: filepath.Join(dir, name)}
}

func TestSlug(t *testing.T) {
	for title, want := range map[string]string{
		"Fix ../the: Build!": "fix-the-build",
		"修复":                 "task",
		"one two three four five six seven eight": "one-two-three-four-five-six",
	} {
		if got := slug(title); got != want {
			t.Errorf("slug(%q) = %q, want %q", title, got, want)
		}
	}
}

func TestFreePath(t *testing.T) {
	rt := &root{dir: t.TempDir()}
	testenv.Sh(t, rt.dir, "touch Taken")
	for origin, want := range map[string]string{
		"https://git.test/me/app.git/": "app",
		"git@git.test:app.git":         "app",
		"/home/me/app/.git":            "app",
		"/home/me/taken":               "taken-2",
		"/home/me/-a$b":                "a-b",
		"/home/me/NUL.txt":             "source",
		"/":                            "source",
	} {
		if got, err := rt.freePath(origin); got != filepath.Join(rt.dir, want) || err != nil {
			t.Errorf("%s goes to %s, %v; want %s", origin, got, err, want)
		}
	}
}

func TestAFailedLaunchLeavesNothing(t *testing.T) {
	t.Parallel()
	repo := testenv.Repo(t, "echo 1 >f")
	k := newTestTask(t, folderSource(t, "docs"), &pb.Source{Id: "app", Repository: repo, Setup: &commonv1.Command{Line: "echo why; exit 3"}})
	_, err := k.launch()
	if fault := apierr.FaultOf(err); fault.GetCategory() != apierr.SetupFailed || fault.GetSourceId() != "app" {
		t.Errorf("the fault is %v", fault)
	}
	if left := testenv.Sh(t, repo, "git branch --list 'recoup/*'; git worktree list | tail -n +2"); left != "" || k.exists() {
		t.Errorf("the repository has %q, and the root exists: %v", left, k.exists())
	}
}

func TestALaunchHealsOnlyWhatIsRecoups(t *testing.T) {
	for script, heals := range map[string]bool{
		"rm docs":                            true,
		"rm docs; ln -s elsewhere docs":      true,
		"rm -r $PWD":                         true,
		"rm docs; mkdir docs":                false,
		"rm " + markerName:                   false,
		"echo '{' >" + markerName:            false,
		"mv $PWD $PWD.x; ln -s $PWD.x $PWD;": false,
	} {
		k := newTestTask(t, folderSource(t, "docs"))
		testenv.Must(k.launch())(t)
		testenv.Sh(t, k.dir, script)
		shown, err := k.launch()
		if !heals {
			if apierr.FaultOf(err).GetCategory() != apierr.WorkspaceConflict {
				t.Errorf("after %q, a launch gave %v", script, err)
			}
		} else if err != nil || !strings.Contains(shown, "Healed: ") || testenv.Sh(t, k.dir, "cat docs/f") != "mine" {
			t.Errorf("after %q, a launch showed %q, %v", script, shown, err)
		}
	}
}

func TestRemovalLosesWorkOnlyByForce(t *testing.T) {
	for script, loss := range map[string]string{
		"true":                "",
		"echo 2 >project/f":   "project/f",
		"touch notes":         "notes (in no source)",
		"rm docs; mkdir docs": "docs (cannot be checked",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			docs := folderSource(t, "docs")
			k := newTestTask(t, docs, &pb.Source{Id: "app", Repository: testenv.Repo(t, "echo 1 >f")})
			testenv.Must(k.launch())(t)
			testenv.Sh(t, k.dir, script)
			_, err := k.remove(false)
			if loss != "" {
				if !apierr.Is(err, apierr.WouldLoseWork) || !strings.Contains(err.Error(), loss) {
					t.Fatalf("the removal gave %v, want a refusal that names %q", err, loss)
				}
				testenv.Sh(t, k.dir, "test -e docs; test -e project/f")
				_, err = k.remove(true)
			}
			if err != nil || k.exists() {
				t.Errorf("the removal gave %v, and the root exists: %v", err, k.exists())
			}
			if got := testenv.Sh(t, docs.GetFolder(), "cat f"); got != "mine" {
				t.Errorf("the user's own file holds %q", got)
			}
		})
	}
}

func TestAStageStaysOnlyIfItsSourceWasRecorded(t *testing.T) {
	for recorded, want := range map[string]string{"more": "docs more", "docs": "docs"} {
		k := newTestTask(t, folderSource(t, "docs"))
		testenv.Must(k.launch())(t)
		testenv.Must(operationtest.Run(t, testenv.Env(), func(ctx context.Context, op *operation.Op) error {
			_, err := k.roots.Stage(ctx, op, &pb.StageSourcesRequest{
				Operation: &hostv1.Operation{Owner: "attach"},
				Owner:     testOwner,
				Sources:   []*pb.Source{folderSource(t, "more")},
				Existing:  k.sources,
			})
			if err != nil {
				return err
			}
			return k.roots.Settle(ctx, op, &pb.SettleStageRequest{Owner: testOwner, Stage: "attach", PublishedSourceIds: []string{recorded}})
		}))(t)
		if got := testenv.Sh(t, k.dir, "echo *"); got != want {
			t.Errorf("with %s recorded, the root holds %q, want %q", recorded, got, want)
		}
	}
}
