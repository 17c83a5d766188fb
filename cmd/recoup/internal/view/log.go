package view

import (
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Chapter is one turn of a task, with what led up to it and what followed before the next.
type Chapter struct {
	// Number counts as `--turn` does. It is 0 where that is not known, and for prompts that the agent never got.
	Number int32
	Events []*launchv1.TaskEvent
}

// Chapters puts a task's history in the order of its turns. A prompt is recorded when it
// is accepted, which may be amid an earlier turn, and here goes with its own.
func Chapters(events []*launchv1.TaskEvent) (chapters []Chapter) {
	numbers := turnNumbers(events)
	add := func(number int32, e *launchv1.TaskEvent) {
		if len(chapters) == 0 || chapters[len(chapters)-1].Number != number {
			chapters = append(chapters, Chapter{Number: number})
		}
		last := &chapters[len(chapters)-1]
		last.Events = append(last.Events, e)
	}
	var waiting []*launchv1.TaskEvent
	for i, e := range events {
		_, opensTurn := numbers[e.GetSequence()]
		isStamped := events[min(i+1, len(events)-1)].GetCurrentTurn() != 0
		if opensTurn || e.GetPrompt() != "" && isStamped {
			waiting = append(waiting, e)
			continue
		}
		number := numbers[e.GetCurrentTurn()]
		if own := slices.IndexFunc(waiting, func(w *launchv1.TaskEvent) bool { return w.GetSequence() == e.GetCurrentTurn() }); own >= 0 {
			add(number, waiting[own])
			waiting = slices.Delete(waiting, own, own+1)
		}
		add(number, e)
	}
	if len(waiting) > 0 {
		chapters = append(chapters, Chapter{Events: waiting})
	}
	return chapters
}

// turnNumbers returns the number that each turn is told under, by the turn's id.
func turnNumbers(events []*launchv1.TaskEvent) map[int64]int32 {
	numbers, isPrompt := map[int64]int32{}, map[int64]bool{}
	var latest int32
	for _, e := range events {
		isPrompt[e.GetSequence()] = e.GetPrompt() != ""
		turn := e.GetCurrentTurn()
		// A turn is counted only once its agent has started. A prompt that fails before that goes with the next that does.
		if _, isKnown := numbers[turn]; !isKnown && isPrompt[turn] {
			latest = max(latest, e.GetTurnNumber()+1)
		}
		if turn != 0 {
			latest = max(latest, e.GetTurnNumber(), 1)
			numbers[turn] = latest
		}
	}
	return numbers
}

// Log tells a task's story.
func (v *View) Log(t *launchv1.Task, chapters []Chapter) {
	v.Workspace = t.GetWorkspacePath()
	for i, chapter := range chapters {
		first := chapter.Events[0]
		at := first.GetOccurredAt().AsTime().Local().Format(time.DateTime)
		switch {
		case chapter.Number > 0:
			v.Headingf("Turn %d, %s", chapter.Number, at)
		case i > 0:
			v.Headingf("Not sent to the agent")
		}
		for _, e := range chapter.Events {
			v.logEvent(t, e)
		}
		v.Settle()
	}
}

// logEvent also has what a follower leaves to its summary.
func (v *View) logEvent(t *launchv1.Task, e *launchv1.TaskEvent) {
	switch ended := e.GetJob().GetEnded(); {
	case e.GetPrompt() != "":
		v.Settle()
		v.lines(accent.Render("> "), bold, e.GetPrompt())
	case e.GetFailure() != nil:
		v.Settle()
		v.Checkf(false, "Failed (%s): %s", enum.Name(e.GetFailure().GetCategory()), e.GetFailure().GetMessage())
		v.tail(e.GetFailure().GetDetails(), 5)
	case e.GetState() == launchv1.TaskState_TASK_STATE_CANCELLED:
		v.Settle()
		v.Notef("The turn was stopped.")
	case ended.GetOutcome() == launchv1.JobOutcome_JOB_OUTCOME_FAILED:
		v.Checkf(false, "%s", ended.GetMessage())
	case e.GetJob().GetActivity() != nil:
		v.Activity(e.GetJob().GetActivity())
	default:
		v.TaskEvent(t, e)
	}
}
