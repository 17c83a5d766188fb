package session

import (
	"strings"
	"testing"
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
	recap := m.recap()
	for _, want := range []string{"User: the task", "User: the latest prompt", "the last words"} {
		if !strings.Contains(recap, want) {
			t.Errorf("the recap lacks %q", want)
		}
	}
	if strings.Contains(recap, "early") || len(recap) > shortHistory+1024 || m.AgentSession != "" {
		t.Errorf("the recap has %d bytes, and the session is %q", len(recap), m.AgentSession)
	}
}

func TestStartOverShortensAPromptThatDidNotFit(t *testing.T) {
	var m memory
	m.add(fromUser, "first words "+strings.Repeat("x", 10*leastRemark)+" last words")
	m.startOver(leastRemark)
	recap := m.recap()
	for _, want := range []string{"first words", "left out", "last words"} {
		if !strings.Contains(recap, want) {
			t.Errorf("the recap lacks %q", want)
		}
	}
	if len(recap) > leastRemark+1024 {
		t.Errorf("the recap has %d bytes", len(recap))
	}
}
