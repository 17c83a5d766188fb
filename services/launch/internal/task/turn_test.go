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
func prompted(t *testing.T, prompts ...string) (Tx, *[]pb.TaskState) {
	t.Helper()
	var sequence int64
	states := new([]pb.TaskState)
	tx := Tx{Task: &pb.Task{}, Append: func(e *pb.TaskEvent) int64 {
		if e.GetState() != 0 {
			*states = append(*states, e.GetState())
		}
		sequence++
		return sequence
	}}
	for _, prompt := range prompts {
		if err := tx.Prompt(prompt); err != nil {
			t.Fatal(err)
		}
	}
	return tx, states
}

// held returns a task whose first turn has failed, and the turns that waited behind it.
func held(t *testing.T) (Tx, []int64) {
	t.Helper()
	tx, states := prompted(t, "first", "second", "third")
	waiting := slices.Clone(tx.Task.GetPendingTurns()[1:])
	tx.Finish(1, Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.TurnFailed}}, time.Now())
	// The first turn is over, so its late error must change nothing.
	tx.Finish(1, Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.DiskFull}}, time.Now())
	if !AtRest(tx.Task) || !slices.Equal(tx.Task.GetHeldTurns(), waiting) || tx.Task.GetActiveError().GetCategory() != apierr.TurnFailed {
		t.Fatalf("the prompts are not held behind the failure: %v", tx.Task)
	}
	if want := []pb.TaskState{Launching, Failed}; !slices.Equal(*states, want) {
		t.Fatalf("the states were %v, want %v", *states, want)
	}
	return tx, waiting
}

func TestHeldPromptsFollowWhatDealsWithTheFailure(t *testing.T) {
	for name, deal := range map[string]func(Tx){
		"a retry":  func(tx Tx) { tx.Relaunch(Retry, "") },
		"a prompt": func(tx Tx) { _ = tx.Prompt("mend it") },
	} {
		t.Run(name, func(t *testing.T) {
			tx, waiting := held(t)
			deal(tx)
			tx.Finish(tx.Task.GetCurrentTurn(), Ending{State: Failed, Fault: &commonv1.Fault{Category: apierr.TurnFailed}}, time.Now())
			if !slices.Equal(tx.Task.GetHeldTurns(), waiting) {
				t.Fatalf("after a second failure, %v are held, want %v", tx.Task.GetHeldTurns(), waiting)
			}
			deal(tx)
			tx.Finish(tx.Task.GetCurrentTurn(), Ending{State: Completed}, time.Now())
			if !slices.Equal(tx.Task.GetPendingTurns(), waiting) || len(tx.Task.GetHeldTurns()) > 0 {
				t.Errorf("the held prompts did not follow in their order: %v", tx.Task)
			}
		})
	}
}

func TestHeldPromptsOutlastRetentionButNotAStop(t *testing.T) {
	tx, _ := held(t)
	tx.Task.Spec = &pb.TaskSpec{Retention: durationpb.New(0)}
	tx.Retain(time.Now())
	if tx.Task.GetRemoveAt() != nil {
		t.Error("a task with held prompts is to be removed")
	}
	tx.Stop()
	tx.Retain(time.Now())
	if len(tx.Task.GetHeldTurns()) > 0 || tx.Task.GetState() != Failed || tx.Task.GetRemoveAt() == nil {
		t.Errorf("after a stop the task is %v", tx.Task)
	}
}

func TestAStopDropsWaitingPromptsButNotALaterOne(t *testing.T) {
	tx, _ := prompted(t, "first", "dropped")
	tx.Stop()
	if err := tx.Prompt("later"); err != nil {
		t.Fatal(err)
	}
	tx.Finish(1, Ending{State: Cancelled}, time.Now())
	if len(tx.Task.GetPendingTurns()) != 1 || tx.Task.GetStopping() || tx.Task.GetState() != Launching {
		t.Errorf("the later prompt did not begin alone: %v", tx.Task)
	}
}

func TestATaskAwaitsAnAnswerUntilItsLastQuestionIsSettled(t *testing.T) {
	tx, states := prompted(t, "first")
	for _, id := range []string{"a", "b"} {
		tx.Observe([]*commonv1.Activity{{Kind: &commonv1.Activity_Question{Question: &commonv1.Question{Id: id}}}})
	}
	for _, id := range []string{"b", "a"} {
		if tx.Task.GetState() != AwaitingAnswer {
			t.Fatalf("with %s open, the task is %v", id, tx.Task.GetState())
		}
		tx.Observe([]*commonv1.Activity{{Kind: &commonv1.Activity_Ruling{Ruling: &commonv1.Ruling{QuestionId: id}}}})
	}
	if want := []pb.TaskState{Launching, AwaitingAnswer, Running}; !slices.Equal(*states, want) {
		t.Errorf("the states were %v, want %v", *states, want)
	}
}

func TestPromptsThatWaitAreBounded(t *testing.T) {
	tx, _ := prompted(t, slices.Repeat([]string{"again"}, maxPendingTurns)...)
	if err := tx.Prompt("one more"); !apierr.Is(err, apierr.WrongState) {
		t.Errorf("got %v", err)
	}
}
