package follow

import (
	"context"
	"strings"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
)

// Supplier gives work a caller's variables in place of those that its host has lost.
// It returns the names that the old ones had, and the caller's lack.
type Supplier func(ctx context.Context, validateOnly bool) (missing []string, err error)

// ErrOtherVariables means that the person would rather go on from another shell.
var ErrOtherVariables = apierr.New(apierr.EnvironmentMissing, "nothing was changed; set those variables, and run the command again")

// CheckVariables asks the person, if there is one, before work goes on with fewer variables than it had.
// With nobody to ask, the server's note in the history names them.
func (f *Follower) CheckVariables(ctx context.Context, supply Supplier) error {
	if f.Person == nil {
		return nil
	}
	missing, err := supply(ctx, true)
	if err != nil || len(missing) == 0 {
		return unlessAway(err)
	}
	f.View.Printf("The variables that this work had are gone, and yours lack: %s", strings.Join(missing, ", "))
	select {
	case line := <-f.Person.Ask("Go on with yours? [y]es, [n]o:"):
		if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
			return nil
		}
		return ErrOtherVariables
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Follower) supplyVariables(ctx context.Context, supply Supplier) error {
	if err := f.CheckVariables(ctx, supply); err != nil {
		return err
	}
	_, err := supply.Supply(ctx)
	return err
}

// Supply gives the variables, whatever they lack.
func (supply Supplier) Supply(ctx context.Context) (missing []string, err error) {
	missing, err = supply(context.WithoutCancel(ctx), false)
	return missing, unlessAway(err)
}

// unlessAway drops the error of a server or a host that does not answer. The work meets
// that by itself, and if it needs the variables afterwards it asks for them again.
func unlessAway(err error) error {
	if rpc.Transient(err) || hostclient.IsUnreachable(err) {
		return nil
	}
	return err
}
