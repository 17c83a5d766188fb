package session

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/agents"
)

func TestStartOverKeepsTheTaskAndTheEnd(t *testing.T) {
	m := memory{AgentSession: "old"}
	m.add(fromUser, "the task")
	m.add(fromAgent, "an early reply")
	m.add(fromUser, "an early prompt")
	m.add(fromAgent, strings.Repeat("é", maxRemark/2))
	m.add(fromUser, "the latest prompt")
	m.add(fromAgent, strings.Repeat("é", shortHistory)+"the last words")

	m.startOver(maxRemark)
	recap := m.recap("")
	for _, want := range []string{"User: the task", "User: an early prompt", "User: the latest prompt", "the last words"} {
		if !strings.Contains(recap, want) {
			t.Errorf("the recap lacks %q", want)
		}
	}
	if strings.Contains(recap, "early reply") || len(recap) > shortHistory+1024 || m.AgentSession != "" {
		t.Errorf("the recap has %d bytes, and the session is %q", len(recap), m.AgentSession)
	}
}

func TestStartOverShortensAPromptThatDidNotFit(t *testing.T) {
	var m memory
	m.add(fromUser, "first words "+strings.Repeat("x", 10*leastRemark)+" last words")
	m.startOver(leastRemark)
	recap := m.recap("")
	for _, want := range []string{"first words", "left out", "last words"} {
		if !strings.Contains(recap, want) {
			t.Errorf("the recap lacks %q", want)
		}
	}
	if len(recap) > leastRemark+1024 {
		t.Errorf("the recap has %d bytes", len(recap))
	}
}

func TestARefusedPromptIsLeftOutOnlyIfTheAgentHasIt(t *testing.T) {
	refused := newRefusedPrompt("the task", false)
	for replayed, isKept := range map[string]bool{"": false, "the task, done": false, "earlier. the task": true, "the task" + agents.GoOn: true} {
		if refused.isKept(replayed) != isKept {
			t.Errorf("after a replay of %q, it is kept: %v", replayed, !isKept)
		}
	}
	for text, want := range map[string]string{"the task\n\nmore": agents.GoOn + "\n\nmore", "another task": "another task"} {
		if got := refused.without(text); got != want {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}
