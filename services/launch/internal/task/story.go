package task

import (
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// The host redacts a story and then cuts it much shorter, so no half of a secret is left at a cut made here.
const (
	maxStoryPart = 64 << 10
	maxHeals     = 20
)

// Story gathers from a task's history what a pull request is to tell. The zero value is ready to use.
type Story struct {
	asked, summary strings.Builder
	heals          []string
	state          pb.TaskState
	// isNewSummary is set once the agent has acted, or been prompted, since it last spoke.
	isNewSummary bool
	// mended is what the latest run is about.
	mended string
}

// Add takes the next event.
func (s *Story) Add(e *pb.TaskEvent) {
	activity, entry := e.GetActivity(), e.GetRecovery()
	switch {
	case e.GetPrompt() != "":
		s.summary.Reset()
		addPart(&s.asked, strings.TrimSpace(e.GetPrompt())+"\n\n")
	case e.GetState() != pb.TaskState_TASK_STATE_UNSPECIFIED:
		s.state = e.GetState()
	case activity.GetHeal() != nil:
		s.heals = append(s.heals, activity.GetHeal().GetMessage())
	case entry.GetTransition() == recoveryv1.Transition_TRANSITION_CLASSIFIED:
		_, s.mended, _ = strings.Cut(entry.GetMessage(), ": ")
	case entry.GetState() == recoveryv1.RunState_RUN_STATE_RECOVERED && s.mended != "":
		s.heals, s.mended = append(s.heals, s.mended+"; "+entry.GetMessage()), ""
	case s.state != Running && s.state != AwaitingAnswer:
		// In any other state it is a fixer that speaks.
	case activity.GetToolCall() != nil:
		s.isNewSummary = true
	case activity.GetMessage() != "":
		if s.isNewSummary {
			s.summary.Reset()
		}
		s.isNewSummary = false
		addPart(&s.summary, activity.GetMessage())
	}
}

func addPart(part *strings.Builder, text string) {
	if part.Len() < maxStoryPart {
		part.WriteString(clip.Head(text, maxStoryPart))
	}
}

// Of returns the story so far. job is the one that publishes the work.
func (s *Story) Of(t *pb.Task, job *pb.Job) *materializerv1.Story {
	return &materializerv1.Story{Asked: s.asked.String(), Summary: s.summary.String(), Gate: gateStory(t, job), Heals: keepLatest(s.heals, maxHeals)}
}

func gateStory(t *pb.Task, job *pb.Job) string {
	gate, result := t.GetSpec().GetGate(), t.GetGateResult()
	warning := ""
	if !IsTurn(job) || t.GetRedBaseAccepted() { // A turn publishes only at its green end.
		warning = PublishWarning(t)
	}
	if gate == nil {
		return strings.TrimSpace("The task has no gate, so Recoup has run no check. " + warning)
	}
	command := redact.New(nil).String(commands.Line(gate)) + "\n"
	switch {
	case warning != "":
		return command + warning
	case result == nil:
		return command + "It has not run on this work."
	case commands.Passed(result):
		return command + "It passed at the end of the task's last turn."
	}
	return command + "It " + commands.Ending(result) + ", and passed after a recovery."
}
