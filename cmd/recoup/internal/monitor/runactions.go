package monitor

import (
	"context"
	"strings"

	"github.com/recoup/recoup/internal/base/redact"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// runActions never supply the monitor's variables unasked: a fix that is checked under others may be thrown away.
func (api API) runActions() map[string]action {
	return map[string]action{
		"supply": func(ctx context.Context, id string, _ form) (result, error) {
			return silently(api.Recovery.SupplyEnvironment(ctx, &recoveryv1.SupplyEnvironmentRequest{RunId: id, Environment: api.Environment}))
		},
		"confirm": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Recovery.ConfirmRun(ctx, &recoveryv1.ConfirmRunRequest{RequestId: f.requestID(), RunId: id, ProposalId: f.Get("proposal")}))
		},
		"reject": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Recovery.RejectRun(ctx, &recoveryv1.RejectRunRequest{
				RequestId:  f.requestID(),
				RunId:      id,
				ProposalId: f.Get("proposal"),
				Reason:     redact.ForEnvironment(api.Environment).String(f.text("reason")),
			}))
		},
		"retry": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Recovery.RetryRun(ctx, &recoveryv1.RetryRunRequest{RequestId: f.requestID(), RunId: id}))
		},
		"cancel": func(ctx context.Context, id string, f form) (result, error) {
			return silently(api.Recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RequestId: f.requestID(), RunId: id}))
		},
		"undo": func(ctx context.Context, id string, f form) (result, error) {
			resp, err := api.Recovery.UndoRun(ctx, &recoveryv1.UndoRunRequest{RequestId: f.requestID(), RunId: id})
			return result{Message: strings.Join(resp.GetDifferences(), "\n")}, err
		},
	}
}
