package transport

import (
	"context"
	"slices"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
)

// madeByRecoup labels the containers that Recoup may remove.
const madeByRecoup = "dev.recoup.task"

func (d *Dialer) docker(ctx context.Context, env environ.Env, args ...string) (output []byte, ok bool, err error) {
	out := clip.NewBuffer(0, 8<<10)
	state, err := d.procs.Run(ctx, proc.Spec{Argv: append([]string{"docker"}, args...), Env: env, Stdout: out, Stderr: out})
	return out.Bytes(), err == nil && state.Success(), d.notRun(err)
}

// IsImage reports whether the host is a container of one task's own.
func (d *Dialer) IsImage() bool { return d.address.IsImage() }

// ensureContainer starts an image's container, which it makes if there is none.
// It is not removed when it stops: the task's work is in it.
func (d *Dialer) ensureContainer(ctx context.Context, env environ.Env) error {
	a := d.address
	if !a.IsImage() {
		return nil
	}
	if output, started, err := d.docker(ctx, env, "start", a.target); started || err != nil {
		return err
	} else if !noContainer.Match(output) {
		return d.explain(1, output) // The engine may only be restarting.
	}
	// A pull may take longer than a connection is waited for, and must not begin again each time.
	output, made, err := d.docker(context.WithoutCancel(ctx), env, slices.Concat(
		[]string{"run", "--detach", "--interactive", "--init", "--name", a.target, "--label", madeByRecoup, "--entrypoint", "sh"}, a.runArgs,
		// Input that never comes keeps it up with no program but the shell, so a missing one can be named.
		[]string{a.image, "-c", "read -r line"})...)
	if made || err != nil {
		return err
	}
	return d.lasting(output, "could not be made from the image %s; docker's output says why", a.image)
}

// RemoveContainer removes an image's container, if Recoup made one.
func (d *Dialer) RemoveContainer(ctx context.Context, env environ.Env) error {
	if !d.address.IsImage() {
		return nil
	}
	output, ok, err := d.docker(ctx, env, "ps", "--all", "--quiet", "--filter", "label="+madeByRecoup, "--filter", "name=^/?"+d.address.target+"$")
	if ok && len(output) > 0 {
		output, ok, err = d.docker(ctx, env, "rm", "--force", "--volumes", d.address.target)
	}
	if ok || err != nil {
		return err
	}
	return d.lasting(output, "could not be removed; docker's output says why")
}
