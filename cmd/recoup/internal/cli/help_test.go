package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryHelpFitsAndNamesEveryFlag(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		help := helpText(cmd)
		for line := range strings.SplitSeq(help, "\n") {
			if utf8.RuneCountInString(line) > helpWidth {
				t.Errorf("%s has a line that is too wide: %s", cmd.CommandPath(), line)
			}
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(help, "--"+flag.Name) {
				t.Errorf("%s does not name --%s", cmd.CommandPath(), flag.Name)
			}
		})
		for _, child := range cmd.Commands() {
			if child.Name() != "completion" { // Its help is cobra's, with commands that cannot be broken.
				check(child)
			}
		}
	}
	check(new(app).root())
}
