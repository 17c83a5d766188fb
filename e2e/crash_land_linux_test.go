package e2e

import (
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// keepBothSides resolves the conflicts in a file that both sides have added to.
const keepBothSides = `sed -i -e '/^|||||||/,/^=======/d' -e '/^<<<<<<</d' -e '/^>>>>>>>/d'`

// syncScenario resolves a conflict, and carries uncommitted work onto a base that has changed in every way.
func syncScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	task := s.recoup(0, "run", "sh echo mine >>log; git commit -qam mine; echo 1 >staged; git add staged; echo 1 >untracked",
		"--gate", "true", "--with", keepBothSides+" log", "--json").task()
	s.sh(wideFix + "; git add -A; git commit -qm wide")
	s.guard(s.repo)
	return s, func() { s.try("task", "sync", task.GetId(), "--yes") }, func() {
		tasks, _ := s.settle()
		if tasks[0].GetLastSync() == nil { // The request itself was lost.
			s.recoup(0, "task", "sync", task.GetId(), "--yes")
		}
		tasks, _ = s.check()
		const want = "mine\nwide\nfirst\nmine\nfix\nnew\nA  staged\n?? untracked"
		got := testenv.Sh(t, task.GetWorkspacePath(), "git log -2 --format=%s; cat log new/file; git status --porcelain --ignored")
		if got != want || tasks[0].GetState() != launchv1.TaskState_TASK_STATE_COMPLETED {
			t.Errorf("the worktree has\n%s\nand the task is %v", got, tasks[0])
		}
	}
}

// landScenario lands work on two repositories, of which one has moved on and has edits of the user's.
func landScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s, library := newSite(newUser(t, project), processes), testenv.Repo(t, "echo 1 >library")
	task := s.recoup(0, "run", "sh cd project; "+wideFix+"; echo 2 >../project-2/library", "--repo", s.repo, "--repo", library, "--gate", "true", "--json").task()
	s.sh("echo 1 >theirs; git add theirs; git commit -qm theirs; echo 2 >theirs; echo 1 >staged; git add staged")
	return s, func() { s.try("task", "land", task.GetId()) }, func() {
		tasks, _ := s.settle()
		if tasks[0].GetLastSync() == nil { // The request itself was lost.
			s.recoup(0, "task", "land", task.GetId())
		}
		const state = "git rev-list --count main; git reflog main | grep -c land; git status --porcelain --ignored; find .git -name '*.lock' ! -name recoup.lock -o -name 'recoup-move*'; "
		const want = "3\n1\nA  staged\n M theirs\nfirst\nfix\n2\n1\n2"
		got := s.sh(state+"cat log") + "\n" + testenv.Sh(t, library, state+"cat library")
		s.guard(s.repo)
		s.guard(library)
		if tasks, _ = s.check(); got != want || !tasks[0].GetLanded() || tasks[0].GetLandings()[0].GetCommit() != s.sh("git rev-parse main") {
			t.Errorf("the repositories have\n%s\nand the task is %v", got, tasks[0])
		}
	}
}
