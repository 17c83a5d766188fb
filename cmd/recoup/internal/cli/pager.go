package cli

import (
	"cmp"
	"errors"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
)

func (a *app) pagerFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.noPager, "no-pager", false, "at a terminal, print it all in place of opening $PAGER")
}

// paged has show write through the user's pager, if the result goes to a terminal.
func (a *app) paged(show func(*view.View) error) error {
	env := environ.Own()
	line, isSet := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !isSet && err == nil {
		line = "less"
	}
	if a.noPager || line == "" || !a.out.IsScreen() {
		return show(a.out)
	}
	argv := proc.Shell(line)
	pager := exec.Command(argv[0], argv[1:]...) //nolint:noctx // Ctrl-C is the pager's to act on.
	// As for git: keep colours, and do not stay open for less than a screen.
	pager.Env = env.With("LESS=" + cmp.Or(env.Get("LESS"), "FRX")).Exported()
	pager.Stdout, pager.Stderr = os.Stdout, os.Stderr
	in, err := pager.StdinPipe()
	if err == nil {
		err = pager.Start()
	}
	if err != nil {
		return err
	}
	err = show(a.out.Through(in))
	in.Close()
	if exited, ok := errors.AsType[*exec.ExitError](pager.Wait()); ok && exited.ExitCode() == int(exitNotFound) {
		return errors.New("your pager was not found; mend PAGER, or give --no-pager")
	}
	return err
}
