package monitor

import (
	"context"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/settings"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// taskActions send no variables with work for the agent, so that a task keeps those that it was started with.
func (api API) taskActions() map[string]action {
	return map[string]action{
		"supply": func(ctx context.Context, id string, _ form) (result, error) {
			return silently(api.Launch.SupplyEnvironment(ctx, &launchv1.SupplyEnvironmentRequest{TaskId: id, Environment: api.Environment}))
		},
		"prompt": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Launch.PromptTask(ctx, &launchv1.PromptTaskRequest{RequestId: f.requestID(), TaskId: id, Prompt: f.text("prompt")}))
		},
		"stop": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Launch.StopTask(ctx, &launchv1.StopTaskRequest{RequestId: f.requestID(), TaskId: id}))
		},
		"dismiss": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Launch.DismissFailure(ctx, &launchv1.DismissFailureRequest{TaskId: id, Stamp: f.Get("stamp")}))
		},
		"recover": api.recoverTask,
		"answer":  api.answer,
		"rewind":  api.rewind,
		"remove":  api.remove,
		"set":     api.onTask(api.set),
		"comment": api.onTask(api.sendComments),
		"sync":    api.onTask(api.sync),
		"land":    api.onTask(api.land),
		"commit":  api.onTask(api.commit),
		"push":    api.onTask(api.push),
		"pull":    api.pull,
		"restore": api.restore,
	}
}

func (api API) onTask(act func(context.Context, *launchv1.Task, form) (result, error)) action {
	return func(ctx context.Context, id string, f form) (result, error) {
		resp, err := api.Launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id})
		if err != nil {
			return result{}, err
		}
		return act(ctx, resp.GetTask(), f)
	}
}

func (api API) recoverTask(ctx context.Context, id string, f form) (result, error) {
	chosen, _ := enum.Parse[launchv1.RecoveryAction](f.Get("action"))
	budget, err := settings.ParseBudget(f.text("budget"))
	if err != nil {
		return result{}, err
	}
	return silently(api.Launch.RecoverTask(ctx, &launchv1.RecoverTaskRequest{
		RequestId: f.requestID(),
		TaskId:    id,
		Stamp:     f.Get("stamp"),
		Action:    chosen,
		Base:      f.text("base"),
		BudgetUsd: budget,
	}))
}

func (api API) answer(ctx context.Context, id string, f form) (result, error) {
	req := &launchv1.AnswerTaskRequest{TaskId: id, QuestionId: f.Get("question"), Reason: f.text("reason")}
	req.Answer, _ = enum.Parse[commonv1.Answer](f.Get("answer"))
	if scope, isRule := enum.Parse[commonv1.RuleScope](f.Get("scope")); isRule {
		req.Answer, req.Scope = commonv1.Answer_ANSWER_ALWAYS, scope
	}
	return silently(api.Launch.AnswerTask(ctx, req))
}

func (api API) rewind(ctx context.Context, id string, f form) (result, error) {
	// With no checkpoint named, a second click would undo a second turn.
	checkpoint := f.Get("checkpoint")
	if checkpoint == "" {
		return result{}, apierr.Invalid("choose a checkpoint")
	}
	done, err := toEnd(api.Checkpoints.RewindTask(ctx, &launchv1.RewindTaskRequest{TaskId: id, CheckpointId: checkpoint, Environment: api.Environment}))
	done.Message = "Rewound to checkpoint " + checkpoint + ". " + done.Message
	return done, err
}

func (api API) remove(ctx context.Context, id string, f form) (result, error) {
	_, err := toEnd(api.Workspaces.RemoveTask(ctx, &launchv1.RemoveTaskRequest{TaskId: id, Force: f.Has("force"), Environment: api.Environment}))
	return result{Location: "/"}, err
}

func (api API) set(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	resolver, err := api.Settings()
	if err != nil {
		return result{}, err
	}
	req, err := resolver.Update(ctx, t, settings.UpdateRequest{Gate: f.given("gate"), Agent: f.given("agent"), Model: f.given("model"), Permissions: f.given("permissions")})
	if err != nil {
		return result{}, err
	}
	req.RequestId = f.requestID()
	_, err = api.Launch.UpdateTask(ctx, req)
	return result{Message: "Changed. It holds from the next turn."}, err
}
