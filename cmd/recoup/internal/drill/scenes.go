package drill

import (
	"context"
	"crypto/rand"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/server/telemetry"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func (s *stage) source() *materializerv1.Source { return &materializerv1.Source{Repository: s.project} }

// gated is the scripted agent with the project's check.
func (s *stage) gated() *launchv1.TaskSpec {
	return &launchv1.TaskSpec{Agent: s.agent, Gate: &commonv1.Command{Line: gateLine}}
}

// runTask starts a task, and follows it to its end.
func (s *stage) runTask(ctx context.Context, prompt string, variables environ.Env, spec *launchv1.TaskSpec, source *materializerv1.Source) (*launchv1.Task, error) {
	env := &commonv1.Environment{}
	for _, entry := range variables {
		env.Variables = append(env.Variables, []byte(entry))
	}
	resp, err := s.Launch.StartTask(ctx, &launchv1.StartTaskRequest{
		Prompt: prompt, Environment: env,
		Sources: []*materializerv1.Source{source},
		Spec:    spec,
	})
	if err != nil {
		return nil, err
	}
	return s.Task(ctx, resp.GetTask())
}

// prompt gives a task another turn, and follows that to its end.
func (s *stage) prompt(ctx context.Context, task *launchv1.Task, prompt string) (*launchv1.Task, error) {
	resp, err := s.Launch.PromptTask(ctx, &launchv1.PromptTaskRequest{TaskId: task.GetId(), Prompt: prompt})
	if err != nil {
		return nil, err
	}
	return s.Task(ctx, resp.GetTask())
}

func redGate(ctx context.Context, s *stage) ([]verdict, error) {
	s.View.Printf("The agent gets the sum wrong, and the gate prints a secret as it fails.\n")
	secret := rand.Text()
	task, err := s.runTask(ctx, firstPrompt, s.env.With(secretVariable+"="+secret), s.gated(), s.source())
	if err != nil {
		return nil, err
	}
	if task.GetRunId() == "" {
		s.View.Task(task)
		return []verdict{{false, "The red gate started a run."}}, nil
	}
	r, err := s.collect(ctx, task, task.GetRunId())
	if err != nil {
		return nil, err
	}
	showTrace(s.View, r.trace)

	return append(r.sagaChecks(),
		verdict{
			task.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && commands.Passed(r.entry(recoveryv1.Transition_TRANSITION_GATE_RERUN).GetGateResult()),
			"The gate went green, and the task resumed and completed.",
		},
		verdict{holds(task.GetWorkspacePath(), totalFile, totalRight) && holds(s.project, totalFile, totalBefore), "The fix is in the task's worktree, and the checkout is untouched."},
		r.secretCheck(secret),
	), nil
}

func revokedKey(ctx context.Context, s *stage) ([]verdict, error) {
	s.View.Printf("The agent's provider refuses its key. No patch can mend that, so none must be tried.\n")
	secret := "sk-" + rand.Text()
	task, err := s.runTask(ctx, firstPrompt, s.env.With(revokedVariable+"="+secret), s.gated(), s.source())
	if err != nil {
		return nil, err
	}
	failure := task.GetActiveError()
	s.View.Checkf(false, "The task has failed (%s): %s", enum.Name(failure.GetCategory()), failure.GetMessage())
	s.View.Notef("The drill hands that failure to recovery all the same, with a fixer and with permission to apply its fix.")

	// The class is left for recovery to derive.
	started, err := s.Recovery.StartRun(telemetry.Under(ctx, task.GetTraceparent()), &recoveryv1.StartRunRequest{
		TaskId: task.GetId(),
		Failure: &recoveryv1.Failure{
			FailedStep: "open_session",
			Fault:      &commonv1.Fault{Category: failure.GetCategory(), Message: failure.GetMessage(), Details: failure.GetDetails()},
		},
		Target: &recoveryv1.Target{Directory: task.GetWorkspacePath(), Gate: task.GetSpec().GetGate()},
		Policy: &recoveryv1.Policy{Fixer: task.GetSpec().GetRecovery().GetFixer(), AutoConfirm: true},
	})
	if err != nil {
		return nil, err
	}
	if _, err := s.Run(ctx, started.GetRun(), nil); err != nil {
		return nil, err
	}
	r, err := s.collect(ctx, task, started.GetRun().GetAttemptId())
	if err != nil {
		return nil, err
	}
	showTrace(s.View, r.trace)
	verdicts := []verdict{{failure.GetCategory() == apierr.AgentAuthRequired, "The task failed as agent_auth_required."}}
	return append(append(verdicts, r.escalationChecks()...), r.secretCheck(secret)), nil
}
