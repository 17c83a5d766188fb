package cli

import (
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check git, Node.js, npm, the state folder and each agent's install", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			findings := doctor.Examine(cmd.Context())
			for _, f := range findings {
				if !f.OK {
					err = exitFailed
				}
				if !a.json {
					a.out.Checkf(f.OK, "%-9s %s", f.Subject, f.Found)
					if f.Advice != "" {
						a.out.Notef("%12s%s", "", f.Advice)
					}
				}
			}
			if a.json {
				if err := json.NewEncoder(os.Stdout).Encode(map[string][]doctor.Finding{"findings": findings}); err != nil {
					return err
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&a.json, "json", false, "print the result as one JSON object")
	return cmd
}
