package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// tidyHelp replaces what cobra prints by default.
func tidyHelp(root *cobra.Command) {
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { fmt.Fprint(cmd.OutOrStdout(), helpText(cmd)) })
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, args []string) error {
			topic, rest, err := root.Find(args)
			if err != nil || !topic.HasSubCommands() {
				return err
			}
			return unknownCommand(topic, rest)
		}
	}
}

// refuseUnknown is for a command that only holds others. Cobra would take a
// mistyped one for a wish to see the help, and exit with 0.
func refuseUnknown(group *cobra.Command) {
	group.Args, group.SuggestionsMinimumDistance = unknownCommand, 2
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}

func unknownCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := fmt.Errorf("unknown command %q for %q", args[0], group.CommandPath())
	if near := group.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%w; did you mean %s?", err, strings.Join(near, " or "))
	}
	return err
}
