package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/drill"
)

func (a *app) drillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Break a scratch project in real ways, and watch it heal",
		Long: `Break a scratch project in real ways, and watch it heal.

Its scenes are a red gate, a revoked key, a stale npm cache, a deleted base
branch, a workspace that grows, a usage limit that is waited out, destroyed work
that a rewind brings back, and a conflict that is resolved and landed.

The drill needs only git: no key, network or set-up. It runs the same services
as any task, with state of its own in a temporary folder, and a scripted agent.
It then checks what the services recorded, and exits with 1 if a check fails.
A scene says so if it is left out: one needs npm, and the landing git 2.38.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			passed, err := drill.Run(cmd.Context(), a.out, a.services)
			if err == nil && !passed {
				return exitFailed
			}
			return err
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use: "agent", Short: "Be the drill's scripted agent", Hidden: true, Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { drill.Agent(cmd.Context(), os.Stdin, os.Stdout) },
	})
	return cmd
}
