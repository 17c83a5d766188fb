//go:build realagents && linux

package e2e

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

var categoryOf = map[trouble]commonv1.FailureCategory{
	usageLimit:   apierr.AgentRateLimited,
	tooManyCalls: apierr.AgentRateLimited,
	noCredit:     apierr.AgentNoCredit,
	overload:     apierr.AgentOverloaded,
	serverError:  apierr.AgentOverloaded,
	fullContext:  apierr.ContextFull,
	badLogin:     apierr.AgentAuthRequired,
	cutOff:       apierr.ReplyCutOff,
	blocked:      apierr.ReplyBlocked,
	brokenStream: apierr.ConnectionLost,
	noConnection: apierr.ConnectionLost,
	unheardOf:    apierr.TurnFailed,
}

// TestRealAgentsFailTruly has each agent's provider fail in each way. The gate is
// green throughout, so only the turn itself can fail the task.
func TestRealAgentsFailTruly(t *testing.T) {
	for _, a := range realAgents {
		t.Run(a.name, func(t *testing.T) {
			if !insideNamespace() {
				rerunInsideNamespace(t, a.warmCache(t)...)
				return
			}
			raiseLoopback(t)
			for trouble := range categoryOf {
				t.Run(string(trouble), func(t *testing.T) {
					t.Parallel()
					a.testTrouble(t, trouble)
				})
			}
			t.Run("context filled by a tool", a.testContextFilledByATool)
			t.Run("nothing listens", a.testNothingListens)
		})
	}
}

// newImpatientUser returns a user whose agent gives up on the mock as soon as it can.
func (a realAgent) newImpatientUser(t *testing.T) (*user, *mockModel) {
	u, model := a.newUser(t), newMockModel(t)
	// The zone is not the host's, so a reset time that names none must be read in the agent's.
	u.env = u.env.With(a.env(model.url)...).With("TZ=Asia/Kolkata")
	if a.settings != "" {
		testenv.Sh(t, u.home, a.settings)
	}
	return u, model
}

func (a realAgent) testTrouble(t *testing.T, trouble trouble) {
	const prompt = "Write down the word quince"
	u, model := a.newImpatientUser(t)
	if trouble == usageLimit {
		u.env = u.env.With(a.subscription...)
	}
	model.fail(trouble, prompt)
	run := u.command("recoup", "run", prompt, "--model", a.model, "--gate", "true", "--json").start()

	if slices.Contains(a.conceals, trouble) {
		// If this fails, the agent has begun to report it, and Recoup should tell it too.
		run.exits(0)
		return
	}
	task := run.exits(1).task()
	t.Log(task.GetActiveError().GetMessage(), "\n", string(task.GetActiveError().GetDetails()))
	wantFailure(t, task, categoryOf[trouble])
	resetsAt := task.GetActiveError().GetResetsAt()
	switch {
	case trouble == usageLimit && a.tellsReset:
		if !resetsAt.AsTime().Equal(limitEnds) {
			t.Errorf("the limit resets at %v, want %v", resetsAt.AsTime(), limitEnds)
		}
	case resetsAt != nil:
		t.Errorf("the agent gave no time, and the limit resets at %v", resetsAt.AsTime())
	}

	// The advice must work.
	model.play([]move{a.create("notes", "quince"), say("It is written.")}, nil)
	if trouble == blocked {
		// The provider still blocks each request that holds the first prompt.
		wantActions(t, task)
		u.recoup(0, "task", "prompt", task.GetId(), "Note a fruit")
	} else {
		model.mend()
		retry(u, task)
		if !strings.Contains(model.lastRequest().body, prompt) {
			t.Error("after the retry, the model was not told the task")
		}
	}
	wantFile(t, "quince\n", task.GetWorkspacePath(), "notes")
}

// The provider goes on refusing the conversation that holds the tool's output.
func (a realAgent) testContextFilledByATool(t *testing.T) {
	t.Parallel()
	const prompt, output = "Sum up the bulky file", "far-too-many-words"
	u, model := a.newImpatientUser(t)
	u.sh("echo " + output + " >bulky; git add bulky; git commit -qm bulky")
	model.fail(fullContext, output)
	model.play([]move{a.run("cat bulky")}, nil)
	task := u.recoup(1, "run", prompt, "--model", a.model, "--allow", "cat *", "--gate", "true", "--json").task()
	wantFailure(t, task, apierr.ContextFull, "new session")

	model.play([]move{a.create("summary", "long"), say("It is summed up.")}, nil)
	retry(u, task).printed("It is in a new session")
	wantFile(t, "long\n", task.GetWorkspacePath(), "summary")
	if !strings.Contains(model.lastRequest().body, prompt) {
		t.Error("the new session was not told the task")
	}
}

// Codex does not give up on this by itself, so the limit on a stall must end it.
func (a realAgent) testNothingListens(t *testing.T) {
	t.Parallel()
	u, _ := a.newImpatientUser(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	u.env = u.env.With(a.env(closed.URL)...)
	task := u.recoup(1, "run", "Hello", "--model", a.model, "--gate", "true", "--stall-timeout", "2m", "--json").task()
	wantFailure(t, task, apierr.ConnectionLost)
}

func retry(u *user, task *launchv1.Task) *process {
	u.t.Helper()
	return u.recoup(0, "task", "recover", task.GetId(), "retry")
}
