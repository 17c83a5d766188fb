package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) dismissCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "dismiss ID", Short: "Take a failure out of what needs you; the task stays"}
	return a.onTask(cmd, func(ctx context.Context, t *launchv1.Task) error {
		if t.GetActiveError() == nil { // The request must name one.
			return apierr.New(apierr.WrongState, "task %s is %s, and has no failure to dismiss", ids.Short(t.GetId()), enum.Name(t.GetState()))
		}
		resp, err := a.launch.DismissFailure(ctx, &launchv1.DismissFailureRequest{TaskId: t.GetId(), Stamp: t.GetActiveError().GetStamp()})
		if err != nil {
			return err
		}
		a.progress.Checkf(true, "Dismissed.")
		return a.showTask(resp.GetTask())
	})
}
