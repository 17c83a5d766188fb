package task

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/apierr"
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

// held returns a task whose first turn has failed, and the turns that waited behind it.
func held(t *testing.T) (Change, []int64) {
	t.Helper()
	c, states := prompted(t, "first", "second", "third")
	waiting := slices.Clone(c.Task.GetPendingTurns()[1:])
	c.Finish(1, Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.TurnFailed}}, time.Now())
	// The first turn is over, so its late error must change nothing.
	c.Finish(1, Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.DiskFull}}, time.Now())
	if !AtRest(c.Task) || !slices.Equal(c.Task.GetHeldTurns(), waiting) || c.Task.GetActiveError().GetCategory() != apierr.TurnFailed {
		t.Fatalf("the prompts are not held behind the failure: %v", c.Task)
	}
	if want := []pb.TaskState{Launching, Failed}; !slices.Equal(*states, want) {
		t.Fatalf("the states were %v, want %v", *states, want)
	}
	return c, waiting
}

func TestHeldPromptsFollowWhatDealsWithTheFailure(t *testing.T) {
	for name, deal := range map[string]func(Change){
		"a retry":  func(c Change) { c.Relaunch(Retry, "") },
		"a prompt": func(c Change) { _ = c.Prompt("mend it") },
	} {
		t.Run(name, func(t *testing.T) {
			c, waiting := held(t)
			deal(c)
			c.Finish(c.Task.GetCurrentTurn(), Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.TurnFailed}}, time.Now())
			if !slices.Equal(c.Task.GetHeldTurns(), waiting) {
				t.Fatalf("after a second failure, %v are held, want %v", c.Task.GetHeldTurns(), waiting)
			}
			deal(c)
			c.Finish(c.Task.GetCurrentTurn(), Ending{State: Completed}, time.Now())
			if !slices.Equal(c.Task.GetPendingTurns(), waiting) || len(c.Task.GetHeldTurns()) > 0 {
				t.Errorf("the held prompts did not follow in their order: %v", c.Task)
			}
		})
	}
}

func TestHeldPromptsOutlastRetentionButNotAStop(t *testing.T) {
	c, _ := held(t)
	c.Task.Spec = &pb.TaskSpec{Retention: durationpb.New(0)}
	c.Retain(time.Now())
	if c.Task.GetRemoveAt() != nil {
		t.Error("a task with held prompts is to be removed")
	}
	c.Stop()
	c.Retain(time.Now())
	if len(c.Task.GetHeldTurns()) > 0 || c.Task.GetState() != Failed || c.Task.GetRemoveAt() == nil {
		t.Errorf("after a stop the task is %v", c.Task)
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
