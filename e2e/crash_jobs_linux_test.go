package e2e

import (
	"os"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// someWork is a commit, a staged change and an untracked file.
const someWork = "sh echo mine >>log; git commit -qam mine; echo 1 >staged; git add staged; echo 1 >untracked"

func (s *site) wantCompleted(task *launchv1.Task) {
	s.t.Helper()
	if task.GetState() != launchv1.TaskState_TASK_STATE_COMPLETED {
		s.t.Errorf("the task is %v", task)
	}
}

// waitScenario is a usage limit that is waited out.
func waitScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	const turn = "echo agent >>log"
	want := s.after(turn)
	return s, func() {
			s.try("run", "once first limit ;; sh "+turn, "--keep-going", "--agent", "cmd:testagent -resumes")
		}, func() {
			tasks, _ := s.check()
			s.wantCompleted(tasks[0])
			s.wantContents(tasks[0].GetWorkspacePath(), want)
			wantParts(t, "the log", s.recoup(0, "task", "log", tasks[0].GetId()).stdout.String(), "Healed (limit_waited)")
		}
}

// refillScenario prompts a task whose worktree has been deleted.
func refillScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	task := s.recoup(0, "run", someWork, "--json").task()
	dir := task.GetWorkspacePath()
	state := func() string { return contents(t, dir) + testenv.Sh(t, dir, everything) }
	before := state()
	testenv.Must(0, os.RemoveAll(dir))(t)
	return s, func() { s.try("task", "prompt", task.GetId(), "once-1.") }, func() {
		// What only the worktree's index had is put on a branch, which is then the user's.
		const rescued = `branch=$(git branch --list --format '%(refname:short)' '*-rescued-*'); git show "$branch:staged"; git branch -qD "$branch"`
		if got := s.sh(rescued); got != "1" {
			t.Errorf("the rescued file holds %q", got)
		}
		tasks, _ := s.check()
		s.wantCompleted(tasks[0])
		if now := state(); now != before {
			t.Errorf("the worktree holds\n%s\nwant\n%s", now, before)
		}
	}
}

// removalScenario removes a task with work that is nowhere else, and restores that.
func removalScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	task := s.recoup(0, "run", someWork, "--json").task()
	id, restored := task.GetId(), task.GetSources()[0].GetCheckout().GetBranch()+"-restored"
	return s, func() {
			s.try("task", "rm", id, "--force")
			if tasks, _ := s.settle(); len(tasks) > 0 { // The request itself was lost.
				s.recoup(0, "task", "rm", id, "--force")
			}
			s.await(id, "the removal has ended", isAtRest)
			s.try("task", "restore", id)
		}, func() {
			s.recoup(0, "task", "restore", id)
			got := s.sh("git log -1 --format=%s " + restored + "^; for f in log staged untracked; do git show " + restored + ":$f; done")
			if got != "mine\nfirst\nmine\n1\n1" {
				t.Errorf("the restored branch has\n%s", got)
			}
			// A removal that is cut off once the folder has gone finds a deleted worktree, and so rescues its index.
			if rescued := s.sh(`git branch --list --format '%(refname:short)' '*-rescued-*'`); rescued != "" {
				wantParts(t, "the rescued branch", s.sh("git ls-tree --name-only "+rescued+"; git branch -qD "+rescued), "staged")
			}
			// Both branches are the user's now. The checker finds any other.
			s.sh("git branch -qD " + restored + "; git update-ref -d refs/heads/" + task.GetSources()[0].GetCheckout().GetBranch())
			if tasks, _ := s.check(); len(tasks) > 0 {
				t.Errorf("the task is still there: %v", tasks)
			}
		}
}

// stopScenario stops a launch whose worktree is made, and whose set-up still runs.
func stopScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	id := s.recoup(0, "run", "once-1.", "--setup", "touch ~/began; sleep 600", "--detach", "--json").task().GetId()
	testenv.Eventually(t, "the set-up runs", func() bool { _, err := os.Stat(s.home + "/began"); return err == nil })
	return s, func() { s.try("task", "stop", id) }, func() {
		if tasks, _ := s.check(); tasks[0].GetState() != launchv1.TaskState_TASK_STATE_CANCELLED {
			t.Errorf("the task is %v", tasks[0])
		}
	}
}

// afterScenario starts from another task's work, with a gate that is red on the base too.
func afterScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	first := s.recoup(0, "run", someWork, "--json").task()
	work := contents(t, first.GetWorkspacePath())
	return s, func() {
			s.try("run", "once-1.", "--after", first.GetId(), "--gate", stray+"false", "--red-base", "accept", "--with", "true")
		}, func() {
			tasks, runs := s.check()
			if len(tasks) != 2 || len(runs) > 0 || !tasks[0].GetRedBaseAccepted() {
				t.Errorf("the tasks are %v, and the runs %v", tasks, runs)
			}
			for _, task := range tasks {
				s.wantCompleted(task)
				s.wantContents(task.GetWorkspacePath(), work)
			}
		}
}

// personScenario is a turn that waits for another's freeze, then for an answer, and is stopped while its fix waits.
func personScenario(t *testing.T, processes layout) (*site, func(), func()) {
	s := newSite(newUser(t, project), processes)
	task := s.recoup(0, "run", "say hi", "--gate", "test ! -e broken", "--with", "rm broken", "--json").task()
	id, before, asked := task.GetId(), s.after(":"), s.after("touch broken")
	fix := s.command("recoup", "fix", "--with", "touch fixed", "--json", "--", "test", "-e", "fixed")
	fix.Dir = task.GetWorkspacePath()
	freezer := fix.start().exits(3).run().GetAttemptId()
	return s, func() {
			s.recoup(0, "task", "prompt", id, "once-1.\nrun touch broken", "--detach")
			s.await(id, "the turn waits for the freeze", func(t *launchv1.Task) bool {
				return slices.ContainsFunc(t.GetJobs(), func(j *launchv1.Job) bool { return j.GetHold().GetLease() == launchv1.LeaseState_LEASE_STATE_WAITING })
			})
			s.await(id, "the person has nothing left to do", func(t *launchv1.Task) bool {
				switch {
				case t.GetState() == launchv1.TaskState_TASK_STATE_AWAITING_ANSWER:
					s.try("task", "answer", id, "yes")
				case t.GetState() == launchv1.TaskState_TASK_STATE_AWAITING_CONFIRMATION:
					s.try("task", "stop", id)
				case freezer != "" && s.try("recovery", "cancel", freezer).ProcessState.Success():
					freezer = ""
				}
				return isAtRest(t)
			})
		}, func() {
			tasks, runs := s.check()
			if slices.ContainsFunc(runs, func(r *recoveryv1.RunSummary) bool { return r.GetState() != recoveryv1.RunState_RUN_STATE_CANCELLED }) {
				t.Errorf("the runs are %v", runs)
			}
			if tasks[0].GetState() == launchv1.TaskState_TASK_STATE_CANCELLED {
				s.wantContents(task.GetWorkspacePath(), asked)
				return
			}
			wantFailure(t, tasks[0], apierr.TurnInterrupted)
			s.wantContents(task.GetWorkspacePath(), before, asked)
		}
}

// followScenario commits, pushes and opens a pull request, and follows it to its merge.
func followScenario(t *testing.T, processes layout) (*site, func(), func()) {
	u, hub := newForkUser(t)
	hub.playReview("sh echo review >>f")
	s := newSite(u, processes)
	id := s.recoup(0, "run", "write f mine", "--json").task().GetId()
	return s, func() {
			s.try("task", "push", id, "--until-merged", "--detach")
			s.await(id, "the following has ended", isAtRest)
		}, func() {
			tasks, _ := s.check()
			s.wantCompleted(tasks[0])
			hub.wantReviewPlayed("f", "mine\nreview")
		}
}
