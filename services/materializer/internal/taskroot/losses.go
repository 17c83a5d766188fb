package taskroot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/inuse"
	"github.com/recoup/recoup/internal/model/apierr"
)

const maxListed = 40

func (rt *root) checkLosses(ctx context.Context, going []*entry, unknown []string, gateOutput [][]byte) error {
	if inuse.IsHeld(rt.dir) {
		return apierr.New(apierr.WouldLoseWork, "nothing was removed, because a command of `recoup task exec` still runs there; end it, or give --force")
	}
	var built, losses []string
	for _, path := range gateOutput {
		built = append(built, string(path))
	}
	for _, name := range unknown {
		losses = append(losses, name+" (in no source)")
	}
	for _, e := range going {
		found, err := rt.lossesOf(ctx, e, built)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			losses = append(losses, fmt.Sprintf("%s (cannot be checked: %s)", e.name(), git.Reason(err)))
		}
		for _, loss := range found {
			losses = append(losses, e.name()+"/"+loss)
		}
	}
	if len(losses) == 0 {
		return nil
	}
	if more := len(losses) - maxListed; more > 0 {
		losses = append(losses[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return apierr.New(apierr.WouldLoseWork, "nothing was removed, because this would go with it; move it, commit what belongs in git, or give --force:\n  %s", strings.Join(losses, "\n  "))
}

func (rt *root) lossesOf(ctx context.Context, e *entry, gateOutput []string) ([]string, error) {
	if e.Worktree == nil {
		if _, err := os.Readlink(e.Checkout.GetPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New("it is no longer Recoup's link")
		}
		return nil, nil
	}
	state, err := rt.inspect(ctx, e)
	if err != nil {
		return nil, err
	}
	return e.Worktree.Losses(ctx, rt.git, state, gateOutput)
}
