package task

import (
	"slices"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// prompted returns a task that has been given the prompts, and the states that it enters.
func prompted(t *testing.T, prompts ...string) (Change, *[]pb.TaskState) {
	t.Helper()
	var sequence int64
	states := new([]pb.TaskState)
	c := Change{Task: &pb.Task{}, Append: func(e *pb.TaskEvent) int64 {
		if e.GetState() != 0 {
			*states = append(*states, e.GetState())
		}
		sequence++
		return sequence
	}}
	for _, prompt := range prompts {
		if err := c.Prompt(prompt); err != nil {
			t.Fatal(err)
		}
	}
	return c, states
}

func TestAWaitingPromptBeginsAfterAFailure(t *testing.T) {
	c, states := prompted(t, "first", "second")
	second := c.Task.GetPendingTurns()[1]
	c.Finish(1, Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.TurnFailed}}, time.Now())
	// The first turn is over, so its late error must change nothing.
	c.Finish(1, Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.DiskFull}}, time.Now())
	if c.Task.GetCurrentTurn() != second || c.Task.GetActiveError().GetCategory() != apierr.TurnFailed {
		t.Errorf("the second turn did not begin afresh: %v", c.Task)
	}
	if want := []pb.TaskState{Launching, Failed, Launching}; !slices.Equal(*states, want) {
		t.Errorf("the states were %v, want %v", *states, want)
	}
}

func TestAStopDropsWaitingPromptsButNotALaterOne(t *testing.T) {
	c, _ := prompted(t, "first", "dropped")
	c.Stop()
	if err := c.Prompt("later"); err != nil {
		t.Fatal(err)
	}
	c.Finish(1, Ending{State: Cancelled}, time.Now())
	if len(c.Task.GetPendingTurns()) != 1 || c.Task.GetStopping() || c.Task.GetState() != Launching {
		t.Errorf("the later prompt did not begin alone: %v", c.Task)
	}
}

func TestATaskAwaitsAnAnswerUntilItsLastQuestionIsSettled(t *testing.T) {
	c, states := prompted(t, "first")
	for _, id := range []string{"a", "b"} {
		c.Observe([]*commonv1.Activity{{Kind: &commonv1.Activity_Question{Question: &commonv1.Question{Id: id}}}})
	}
	for _, id := range []string{"b", "a"} {
		if c.Task.GetState() != AwaitingAnswer {
			t.Fatalf("with %s open, the task is %v", id, c.Task.GetState())
		}
		c.Observe([]*commonv1.Activity{{Kind: &commonv1.Activity_Ruling{Ruling: &commonv1.Ruling{QuestionId: id}}}})
	}
	if want := []pb.TaskState{Launching, AwaitingAnswer, Running}; !slices.Equal(*states, want) {
		t.Errorf("the states were %v, want %v", *states, want)
	}
}

func TestPromptsThatWaitAreBounded(t *testing.T) {
	c, _ := prompted(t, slices.Repeat([]string{"again"}, maxPendingTurns)...)
	if err := c.Prompt("one more"); !apierr.Is(err, apierr.WrongState) {
		t.Errorf("got %v", err)
	}
}
