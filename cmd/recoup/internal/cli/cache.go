package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/internal/server/statedir"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func (a *app) cacheCommand() *cobra.Command {
	var task, host string
	repair := &cobra.Command{
		Use:   "repair PKG@VERSION",
		Short: "Remove one package's tree from the npx cache, so that it is installed afresh",
		Long: `Remove one package's tree from the npx cache, so that it is installed afresh.

Nothing else in the cache is touched, and a tree that is in use is refused.
Starting an agent does this by itself when it must.`,
		Example: "  recoup cache repair @google/gemini-cli@0.72.0",
		Args:    takes(1, 1),
	}
	repair.Flags().StringVar(&task, "task", "", "use the cache that the agent of the task `ID` has")
	repair.Flags().StringVar(&host, "host", "", hostUsage)
	return group("cache", "Look after the npx cache", a.client(repair, func(ctx context.Context, args []string) error {
		if err := service.FromVariable(repair.Flags().Lookup("host")); err != nil {
			return err
		}
		pkg, err := agents.ParsePackage(args[0])
		if err != nil {
			return err
		}
		resp := new(executorv1.RepairRuntimeCacheResponse)
		if a.server == "" && task == "" && host == "" {
			resp.Removed, err = a.repairHere(ctx, pkg)
		} else {
			resp.Removed, err = a.repairOnHost(ctx, pkg, host, task)
		}
		if err != nil {
			return err
		}
		return a.result(resp, func() {
			if resp.GetRemoved() {
				a.out.Checkf(true, "Removed the tree of %s. Its next start installs it afresh.", pkg)
			} else {
				a.out.Checkf(true, "The cache has no tree of %s, so there was nothing to remove.", pkg)
			}
		})
	}))
}

func (a *app) repairHere(ctx context.Context, pkg agents.Package) (bool, error) {
	home, err := statedir.Home()
	if err != nil {
		return false, err
	}
	env, err := a.variables(environ.Own())
	if err != nil {
		return false, err
	}
	return npmruntime.New(home, proc.Standalone()).Repair(ctx, env, pkg)
}

func (a *app) repairOnHost(ctx context.Context, pkg agents.Package, host, task string) (bool, error) {
	file, err := settings.Load()
	if err != nil {
		return false, err
	}
	if err := a.connect(ctx); err != nil {
		return false, err
	}
	resp, err := a.launch.RepairHostCache(ctx, &launchv1.RepairHostCacheRequest{PackageSpec: pkg.String(), Host: file.HostAddress(host), TaskId: task, Environment: a.env})
	return resp.GetRemoved(), err
}
