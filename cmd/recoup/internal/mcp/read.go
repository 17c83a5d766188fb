package mcp

import (
	"context"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// These types are for a model, which would get bytes from the contract's JSON as
// base64, and much that it has no use for.

// maxText keeps an output or a diff from filling a model's context.
const maxText = 16 << 10

type taskSummary struct {
	ID        string            `json:"id"`
	State     string            `json:"state"`
	Title     string            `json:"title"`
	Wait      string            `json:"wait,omitempty"`
	Attention *attentionSummary `json:"attention,omitempty"`
}

// attentionSummary is left out where the server is too old to send one.
type attentionSummary struct {
	NeedsPerson bool     `json:"needs_person" jsonschema:"nothing goes on until the user acts"`
	Reason      string   `json:"reason,omitempty"`
	Message     string   `json:"message,omitempty"`
	OpenActions []string `json:"open_actions,omitempty" jsonschema:"what the user can do now; these are not tools"`
}

type taskList struct {
	Tasks []taskSummary `json:"tasks"`
}

type taskDetail struct {
	taskSummary
	WorkspacePath  string       `json:"workspace_path,omitempty"`
	Sources        []source     `json:"sources"`
	AllowedSources []string     `json:"allowed_sources,omitempty"`
	Gate           string       `json:"gate,omitempty"`
	Failure        *failure     `json:"failure,omitempty"`
	Remarks        []string     `json:"remarks,omitempty"`
	Runs           []runSummary `json:"runs,omitempty"`
}

type source struct {
	From   string `json:"from"`
	Path   string `json:"path,omitempty"`
	Branch string `json:"branch,omitempty"`
}

type failure struct {
	Category string `json:"category"`
	Message  string `json:"message"`
	Details  string `json:"details,omitempty"`
}

type runSummary struct {
	ID         string            `json:"id"`
	State      string            `json:"state"`
	NextAction string            `json:"next_action"`
	Attention  *attentionSummary `json:"attention,omitempty"`
}

type runDetail struct {
	runSummary
	TaskID     string    `json:"task_id,omitempty"`
	Failure    string    `json:"failure"`
	GateOutput string    `json:"gate_output,omitempty"`
	Attempts   []attempt `json:"attempts,omitempty"`
	Ending     string    `json:"ending,omitempty"`
}

type attempt struct {
	Diff     string   `json:"diff,omitempty"`
	Findings []string `json:"findings,omitempty"`
	Setback  string   `json:"setback,omitempty"`
}

func summarize(t *launchv1.Task) taskSummary {
	summary := taskSummary{
		ID:        t.GetId(),
		State:     enum.Name(t.GetState()),
		Title:     t.GetTitle(),
		Attention: summarizeAttention(t.GetAttention()),
	}
	if t.GetWait() != nil {
		summary.Wait = view.Waits(t.GetWait())
	}
	return summary
}

// runOrSummary is what a run and the contract's summary of one have in common.
type runOrSummary interface {
	GetAttemptId() string
	GetState() recoveryv1.RunState
	GetNextAction() string
	GetAttention() *commonv1.Attention
}

func summarizeRun(r runOrSummary) runSummary {
	return runSummary{
		ID:         r.GetAttemptId(),
		State:      enum.Name(r.GetState()),
		NextAction: r.GetNextAction(),
		Attention:  summarizeAttention(r.GetAttention()),
	}
}

func summarizeAttention(a *commonv1.Attention) *attentionSummary {
	if a == nil {
		return nil
	}
	summary := &attentionSummary{NeedsPerson: a.GetNeedsPerson(), Message: view.Clean(a.GetMessage())}
	if a.GetNeedsPerson() {
		summary.Reason = enum.Name(a.GetReason())
	}
	for _, action := range a.GetOpenActions() {
		summary.OpenActions = append(summary.OpenActions, enum.Name(action))
	}
	return summary
}

func describe(all []*materializerv1.Source) (described []source) {
	for _, s := range all {
		described = append(described, source{sources.Place(s), s.GetCheckout().GetPath(), s.GetCheckout().GetBranch()})
	}
	return described
}

func (t Tools) listTasks(ctx context.Context, _ struct{}) (list taskList, _ error) {
	resp, err := t.Launch.ListTasks(ctx, &launchv1.ListTasksRequest{})
	for _, task := range resp.GetTasks() {
		list.Tasks = append(list.Tasks, summarize(task))
	}
	return list, err
}

func (t Tools) getTask(ctx context.Context, ref taskRef) (detail taskDetail, _ error) {
	id, err := t.resolve(ref)
	if err != nil {
		return detail, err
	}
	resp, err := t.Launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id})
	if err != nil {
		return detail, err
	}
	task := resp.GetTask()
	detail = taskDetail{
		taskSummary:    summarize(task),
		WorkspacePath:  task.GetWorkspacePath(),
		Sources:        describe(task.GetSources()),
		AllowedSources: task.GetSpec().GetAllowedSources(),
		Gate:           commands.Redacted(task.GetSpec().GetGate(), nil),
		Remarks:        view.Remarks(task),
	}
	if f := task.GetActiveError(); f != nil {
		detail.Failure = &failure{enum.Name(f.GetCategory()), f.GetMessage(), view.Clean(string(f.GetDetails()))}
	}
	runs, err := view.RunsOf(ctx, t.Recovery, task.GetId())
	for _, r := range runs {
		detail.Runs = append(detail.Runs, summarizeRun(r))
	}
	return detail, err
}

type runRef struct {
	RunID string `json:"run_id" jsonschema:"the run's id or a unique prefix"`
}

func (t Tools) getRun(ctx context.Context, ref runRef) (detail runDetail, _ error) {
	resp, err := t.Recovery.GetRun(ctx, &recoveryv1.GetRunRequest{RunId: ref.RunID})
	r := resp.GetRun()
	if err != nil {
		return detail, err
	} else if t.TaskID != "" && r.GetTaskId() != t.TaskID {
		return detail, errNotYours
	}
	detail = runDetail{
		runSummary: summarizeRun(r),
		TaskID:     r.GetTaskId(),
		Failure:    r.GetFailure().GetSummary(),
		Ending:     r.GetEnding().GetReason(),
		GateOutput: view.Clean(string(clip.Tail(view.RedGate(r).GetOutput(), maxText))),
	}
	for _, a := range r.GetAttempts() {
		shown := attempt{Diff: clip.Head(view.Reveal(string(a.GetProposal().GetDiff())), maxText), Setback: a.GetSetback()}
		for _, f := range a.GetReview().GetFindings() {
			shown.Findings = append(shown.Findings, view.Finding(f))
		}
		detail.Attempts = append(detail.Attempts, shown)
	}
	return detail, nil
}
