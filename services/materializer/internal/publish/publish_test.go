package publish

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/operation/operationtest"
	"github.com/recoup/recoup/internal/testenv"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// publishAfter makes a task on the branch work, runs a script in its worktree and pushes it.
// There, `hook NAME` adds a hook that fails, and $origin is the remote.
func publishAfter(t *testing.T, script string) (origin, shown string, err error) {
	origin, home := testenv.Repo(t, "echo 1 >f"), testenv.Dir(t)
	clone := filepath.Join(home, "clone")
	testenv.Sh(t, origin, "git clone -q . "+clone)
	procs, repos := proc.Standalone(), repository.Store{Dir: home}
	roots := taskroot.New(filepath.Join(home, "tasks"), repos, procs)

	var workspace *pb.Workspace
	testenv.Must(operationtest.Run(t, testenv.Env(), func(ctx context.Context, op *operation.Op) (err error) {
		workspace, err = roots.Materialize(ctx, op, &pb.MaterializeRequest{Owner: &pb.Owner{TaskId: "task"}, Sources: []*pb.Source{{Id: "app", Repository: clone, Branch: "work"}}})
		return err
	}))(t)
	testenv.Sh(t, workspace.GetSources()[0].GetCheckout().GetPath(), "origin="+origin+"; hooks="+clone+`/.git/hooks
		hook() { printf '#!/bin/sh\nexit 1' >$hooks/$1; chmod +x $hooks/$1; }
		`+script)
	shown, err = operationtest.Run(t, testenv.Env(), func(ctx context.Context, op *operation.Op) error {
		p := Publisher{Op: op, Git: git.New(procs, op.Env, ""), Repos: repos, Roots: roots}
		_, err := p.Publish(ctx, workspace.GetSources(), &pb.Publication{CommitMessage: "#1 done", Push: true})
		return err
	})
	return origin, shown, err
}

func TestPublish(t *testing.T) {
	const edit = "echo 2 >f; "
	for name, test := range map[string]struct {
		script        string
		note, failure string
		// remote is the subject of the remote's branch afterwards.
		remote string
	}{
		"an edit":              {script: edit, note: "Pushed", remote: "#1 done"},
		"nothing":              {note: "no commit of its own"},
		"a nested repository":  {script: edit + "git init -q nested", note: "Left out clone/nested", remote: "#1 done"},
		"a commit hook":        {script: edit + "hook pre-commit", failure: "your pre-commit hook refused"},
		"a push hook":          {script: edit + "hook pre-push", failure: "your pre-push hook refused"},
		"the remote's hook":    {script: edit + "hooks=$origin/.git/hooks; hook update", failure: "the remote refused work"},
		"somebody else's lock": {script: edit + "touch $(git rev-parse --git-path index.lock)", failure: "not by Recoup"},
		"somebody else's work": {
			script:  edit + "cd $origin; git branch work $(git commit-tree -p HEAD -m theirs HEAD^{tree})",
			failure: "a push is never forced",
			remote:  "theirs",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			origin, shown, err := publishAfter(t, test.script)
			if (err != nil) != (test.failure != "") || err != nil && !strings.Contains(err.Error(), test.failure) {
				t.Errorf("got %v, want %q", err, test.failure)
			}
			if !strings.Contains(shown, test.note) || err != nil && strings.Contains(shown, "Pushed") {
				t.Errorf("the user was shown %q", shown)
			}
			if got := testenv.Sh(t, origin, "git for-each-ref --format='%(subject)' refs/heads/work"); got != test.remote {
				t.Errorf("the remote's branch is at %q, want %q", got, test.remote)
			}
		})
	}
}
