//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func TestAnAttachWhoseRollbackFailsSaysSoAndBlocksNothing(t *testing.T) {
	t.Parallel()
	u, library := newUser(t, ""), testenv.Repo(t, "echo shelved >book")
	config := library + "/.git/config"
	u.sh("cp " + config + " " + u.home + "/config; touch " + u.home + "/fussy")
	// The attach moves the agent out of its repository, once the library's worktree is made.
	// There it fails to start, and leaves git unable to take that worktree back.
	agent := "cmd:if test ! -e .git && test -e $HOME/fussy; then echo '[broken' >>" + config + "; exit 1; fi; testagent"
	id := u.recoup(0, "run", "say hello", "--agent", agent, "--json").task().GetId()

	attach := []string{"task", "attach", id, "--repo", library, "--json"}
	failed := u.recoup(1, attach...).printed("did not start")
	said := failed.stderr.String() + u.recoup(0, "task", "watch", id).stderr.String()
	// Temporary directories have the test's name in them.
	said = strings.ReplaceAll(said, t.Name(), "")
	if !regexp.MustCompile(`(?i)bad config|roll(ed|ing)? ?back|undo|clear(ed)? away`).MatchString(said) {
		t.Errorf("neither the call nor the task's history tells of the rollback:\n%s", said)
	}

	u.sh("cp " + u.home + "/config " + config + "; rm " + u.home + "/fussy")
	sources := u.recoup(0, attach...).task().GetSources()
	if len(sources) != 2 {
		t.Fatalf("the task's sources are %v, want two", sources)
	}
	checkout := sources[1].GetCheckout()
	wantFile(t, "shelved\n", checkout.GetPath(), "book")
	if branches := testenv.Sh(t, library, "git branch --list --format '%(refname:short)' 'recoup/*'"); branches != checkout.GetBranch() {
		t.Errorf("the library has the branches %q, want only %s", branches, checkout.GetBranch())
	}
	u.awaitNoLease()
}

func TestARollbackWithNoJournalDoesNotClaimToHaveWorked(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo first >log")
	gate := "if grep -q fix log; then rm " + u.home + "/state/executor/journal/*; fi; false"
	run := u.recoup(1, "fix", "--with", "echo fix >>log", "--yes", "--attempts", "1", "--json", "--", gate).run()

	wantFile(t, "first\nfix\n", u.repo, "log")
	wantNoClaimOfARollback(u, run.GetAttemptId())
	// Any other ending tells the user that their files are as they were.
	if run.GetState() != recoveryv1.RunState_RUN_STATE_ESCALATED {
		t.Errorf("the run is %v, want escalated: %v", run.GetState(), run.GetEnding())
	}
	u.awaitNoLease()
}

// wantNoClaimOfARollback reads a run's ledger and its ending.
func wantNoClaimOfARollback(u *user, runID string) {
	u.t.Helper()
	shown := u.recoup(0, "recovery", "show", runID).stdout.String()
	if strings.Contains(shown, "took the fix back") || strings.Contains(shown, "was taken back") {
		u.t.Errorf("the run claims a rollback that did not happen:\n%s", shown)
	}
}
