package monitor

import (
	"context"
	"net/http"
	"net/url"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// action is what a button does. Its form names the failure, the question or the
// proposal that the person saw, so it cannot act on a later one.
type action func(ctx context.Context, id string, form url.Values) error

func handle(mux *http.ServeMux, prefix string, open func(id string) page, actions map[string]action) {
	for name, act := range actions {
		mux.HandleFunc("POST "+prefix+"{id}/"+name, func(w http.ResponseWriter, r *http.Request) {
			id, err := r.PathValue("id"), r.ParseForm()
			if err != nil {
				err = apierr.Invalid("the form is over 64 KiB, or malformed; shorten the text")
			} else {
				err = act(context.WithoutCancel(r.Context()), id, r.PostForm)
			}
			if err != nil {
				show(w, r, open(id), err)
				return
			}
			http.Redirect(w, r, prefix+url.PathEscape(id), http.StatusSeeOther)
		})
	}
}

func only[T any](_ T, err error) error { return err }

// toEnd waits for a job, whose progress the page shows anyway.
func toEnd[T any](stream grpc.ServerStreamingClient[T], err error) error {
	for _, err := range rpc.Messages(stream, err) {
		if err != nil {
			return err
		}
	}
	return nil
}

// thenSupply fills in any variables that a restart has lost, once an action has been accepted.
func thenSupply(supply, act action) action {
	return func(ctx context.Context, id string, form url.Values) error {
		if err := act(ctx, id, form); err != nil {
			return err
		}
		_ = supply(ctx, id, form) // If this fails, the page shows that the work waits for them.
		return nil
	}
}

func (api API) taskActions() map[string]action {
	supply := func(ctx context.Context, id string, _ url.Values) error {
		return only(api.Launch.SupplyEnvironment(ctx, &launchv1.SupplyEnvironmentRequest{TaskId: id, Environment: api.Environment}))
	}
	sync := func(asked *launchv1.Sync) action {
		return func(ctx context.Context, id string, _ url.Values) error {
			return only(api.Launch.SyncTask(ctx, &launchv1.SyncTaskRequest{RequestId: ids.New(), TaskId: id, Sync: asked, Environment: api.Environment}))
		}
	}
	return map[string]action{
		"supply": supply,
		"recover": thenSupply(supply, func(ctx context.Context, id string, form url.Values) error {
			action, _ := enum.Parse[launchv1.RecoveryAction](form.Get("action"))
			budget, err := settings.ParseBudget(form.Get("budget"))
			if err != nil {
				return err
			}
			return only(api.Launch.RecoverTask(ctx, &launchv1.RecoverTaskRequest{
				RequestId: ids.New(), TaskId: id, Stamp: form.Get("stamp"), Action: action, Base: form.Get("base"), BudgetUsd: budget,
			}))
		}),
		"answer": func(ctx context.Context, id string, form url.Values) error {
			answer, _ := enum.Parse[commonv1.Answer](form.Get("answer"))
			return only(api.Launch.AnswerTask(ctx, &launchv1.AnswerTaskRequest{TaskId: id, QuestionId: form.Get("question"), Answer: answer}))
		},
		"rewind": func(ctx context.Context, id string, form url.Values) error {
			// With no checkpoint named, a second click would undo a second turn.
			if form.Get("checkpoint") == "" {
				return apierr.Invalid("choose a checkpoint")
			}
			req := &launchv1.RewindTaskRequest{TaskId: id, CheckpointId: form.Get("checkpoint"), Environment: api.Environment}
			return toEnd(api.Checkpoints.RewindTask(ctx, req))
		},
		"sync": sync(new(launchv1.Sync)),
		"land": sync(&launchv1.Sync{Land: new(launchv1.Land)}),
		"stop": func(ctx context.Context, id string, _ url.Values) error {
			return only(api.Launch.StopTask(ctx, &launchv1.StopTaskRequest{RequestId: ids.New(), TaskId: id}))
		},
	}
}

func (api API) runActions() map[string]action {
	supply := func(ctx context.Context, id string, _ url.Values) error {
		return only(api.Recovery.SupplyEnvironment(ctx, &recoveryv1.SupplyEnvironmentRequest{RunId: id, Environment: api.Environment}))
	}
	return map[string]action{
		"supply": supply,
		"confirm": thenSupply(supply, func(ctx context.Context, id string, form url.Values) error {
			return only(api.Recovery.ConfirmRun(ctx, &recoveryv1.ConfirmRunRequest{RequestId: ids.New(), RunId: id, ProposalId: form.Get("proposal")}))
		}),
		"reject": thenSupply(supply, func(ctx context.Context, id string, form url.Values) error {
			reason := redact.ForEnvironment(api.Environment).String(form.Get("reason"))
			return only(api.Recovery.RejectRun(ctx, &recoveryv1.RejectRunRequest{RequestId: ids.New(), RunId: id, ProposalId: form.Get("proposal"), Reason: reason}))
		}),
		"retry": func(ctx context.Context, id string, _ url.Values) error {
			return only(api.Recovery.RetryRun(ctx, &recoveryv1.RetryRunRequest{RequestId: ids.New(), RunId: id}))
		},
		"cancel": func(ctx context.Context, id string, _ url.Values) error {
			return only(api.Recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RequestId: ids.New(), RunId: id}))
		},
		"undo": func(ctx context.Context, id string, _ url.Values) error {
			return only(api.Recovery.UndoRun(ctx, &recoveryv1.UndoRunRequest{RequestId: ids.New(), RunId: id}))
		},
	}
}
