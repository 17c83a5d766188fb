package monitor

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func TestTheListIsGroupedByTheServersAttention(t *testing.T) {
	needs := func(reason commonv1.AttentionReason, open ...commonv1.Action) *commonv1.Attention {
		return &commonv1.Attention{NeedsPerson: true, Reason: reason, OpenActions: open}
	}
	running := &launchv1.Task{
		Id:        "running",
		State:     launchv1.TaskState_TASK_STATE_RUNNING,
		Attention: &commonv1.Attention{OpenActions: []commonv1.Action{attention.Watch}},
	}
	tasks := []*launchv1.Task{
		{Id: "failed", ActiveError: &launchv1.TaskFailure{}, Attention: needs(attention.Failure)},
		{Id: "fix", RunId: "its-run", Attention: needs(attention.Confirmation, attention.Watch, attention.Confirm)},
		{Id: "later", Attention: needs(1000)},
		running, running,
		{Id: "done", State: launchv1.TaskState_TASK_STATE_COMPLETED, Attention: &commonv1.Attention{}},
	}
	runs := []*recoveryv1.RunSummary{
		{AttemptId: "its-run", Attention: needs(attention.Confirmation, attention.Watch, attention.Confirm)},
		{AttemptId: "paused", Attention: needs(attention.Environment, attention.Watch)},
	}
	var p listPage
	if err := p.fill(tasks, runs); err != nil {
		t.Fatal(err)
	}
	wantRows := func(rows []row, want ...string) {
		t.Helper()
		var got []string
		for _, r := range rows {
			got = append(got, r.Link+" "+r.Status.Label)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wantRows(p.Waiting, "/runs/its-run Fix to confirm", "/tasks/later Needs you", "/runs/paused Paused", "/tasks/failed Failed")
	wantRows(p.Working, "/tasks/running Running")
	wantRows(p.Finished, "/tasks/done Completed")
}

func TestAnOlderServersTasksAreNotListedAsFinished(t *testing.T) {
	asking := &launchv1.Task{Id: "a", State: launchv1.TaskState_TASK_STATE_AWAITING_ANSWER}
	if err := new(listPage).fill([]*launchv1.Task{asking}, nil); !errors.Is(err, attention.ErrOldServer) {
		t.Errorf("got %v", err)
	}
}

func TestFinishedTasksAreOrderedByWhenTheyFinished(t *testing.T) {
	var tasks []*launchv1.Task
	for i := range int64(60) {
		tasks = append(tasks, &launchv1.Task{Id: fmt.Sprint(i), Attention: new(commonv1.Attention), CreatedAt: &timestamppb.Timestamp{Seconds: 60 - i}})
	}
	tasks[59].FinishedAt = &timestamppb.Timestamp{Seconds: 100}
	for number, want := range map[int]string{1: "59 50 false true", 2: "49 10 true false"} {
		p := listPage{Number: number}
		if err := p.fill(tasks, nil); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(p.Finished[0].ID, " ", len(p.Finished), p.Link(-1) != "", p.Link(1) != ""); got != want {
			t.Errorf("page %d: its first, its length, and whether there are newer and older: %s, want %s", number, got, want)
		}
	}
}
