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

The drill needs only git: no key, network or set-up. It runs the same services
as any task, with state of its own in a temporary folder, and a scripted agent.
It then checks what the services recorded, and exits with 1 if a check fails.`,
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
