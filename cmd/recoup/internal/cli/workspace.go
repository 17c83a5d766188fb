package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/local"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) attachCommand() *cobra.Command {
	req := new(launchv1.AttachSourcesRequest)
	cmd := &cobra.Command{
		Use: "attach ID [--repo PATH|URL[#BASE]]... [--folder PATH]...", Short: "Add repositories and folders to a task, all or none", Args: takes(1, 1),
		Example: "  recoup task attach 3f2a --repo ../api#main --folder ~/notes",
	}
	readSources := sourceFlags(cmd.Flags())
	cmd.Flags().BoolVar(&req.Wait, "wait", false, "wait for a turn or a recovery to end, and do not refuse")
	cmd.Flags().BoolVar(&req.Live, "live", false, "add siblings even during a turn, leave the agent where it is, and print their paths")
	return a.client(cmd, func(ctx context.Context, args []string) error {
		chosen, err := readSources()
		if err != nil {
			return err
		}
		resolver, err := local.Settings()
		if err != nil {
			return err
		}
		if req.Sources, err = resolver.Sources(ctx, chosen); err != nil {
			return err
		} else if len(req.GetSources()) == 0 {
			return usage("name what to attach, with --repo or --folder")
		}
		if err := a.connect(ctx); err != nil {
			return err
		}
		req.TaskId, req.Environment = args[0], a.env
		resp, err := a.attach(ctx, req)
		if apierr.Is(err, apierr.WorkspaceBusy) {
			return hint{apierr.From(err), "--wait waits for that, and --live adds a sibling during a turn."}
		} else if err != nil {
			return err
		}
		if req.GetLive() && !a.json {
			for _, source := range resp.GetAttached() {
				a.out.Value(source.GetCheckout().GetPath())
			}
			return nil
		}
		return a.showTask(resp.GetUpdate().GetTask())
	})
}

// attach tries again if the server goes away. An attach is all or none, so the
// same request does no harm a second time.
func (a *app) attach(ctx context.Context, req *launchv1.AttachSourcesRequest) (resp *launchv1.AttachSourcesResponse, err error) {
	const maxTries = 4
	tries := 0
	err = retry.Pauses{First: time.Second, Longest: time.Second}.Do(ctx, func() (err error) {
		tries++
		resp, err = runJob(ctx, a, a.workspaces.AttachSources, req)
		if !rpc.Transient(err) || tries == maxTries {
			return retry.Stop(err)
		}
		a.progress.Notef("The server went away, so the attach starts again.")
		return err
	})
	return resp, err
}

func (a *app) detachCommand() *cobra.Command {
	req := new(launchv1.DetachSourceRequest)
	cmd := &cobra.Command{Use: "detach ID SOURCE", Short: "Take a source, by its name or path, out of a task", Args: takes(2, 2)}
	cmd.Flags().BoolVar(&req.Force, "force", false, "drop uncommitted work and unknown files too")
	return a.connected(cmd, func(ctx context.Context, args []string) error {
		req.TaskId, req.Source, req.Environment = args[0], args[1], a.env
		resp, err := runJob(ctx, a, a.workspaces.DetachSource, req)
		if apierr.Is(err, apierr.NotFound) && strings.ContainsAny(args[1], `./\`) && !sources.IsURL(args[1]) {
			if req.Source, err = absolute(args[1]); err == nil {
				resp, err = runJob(ctx, a, a.workspaces.DetachSource, req)
			}
		}
		if err != nil {
			return err
		}
		return a.showTask(resp.GetUpdate().GetTask())
	})
}
