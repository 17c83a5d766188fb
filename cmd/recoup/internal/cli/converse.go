package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/lineedit"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func interactiveFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("interactive", "i", false, "stay for more prompts; Ctrl-C stops a turn, and Ctrl-D leaves")
}

// conversation is a person who sends a task one prompt after another.
type conversation struct {
	*app
	editor *lineedit.Editor
	// send gives the task a prompt, and may be what starts it.
	send func(ctx context.Context, prompt string) (*launchv1.Task, error)
	// task is nil until there is one.
	task *launchv1.Task
}

// converse takes the first prompt from args, if there is one there, and the rest from the terminal.
func (a *app) converse(ctx context.Context, t *launchv1.Task, args []string, send func(context.Context, string) (*launchv1.Task, error)) (err error) {
	if a.json || a.detached {
		return usage("--interactive stays at the terminal, so it goes with neither --json nor --detach")
	}
	first := ""
	if len(args) > 0 || !isTerminal(os.Stdin) {
		if first, err = a.readPrompt(args); err != nil {
			return err
		}
	}
	person := a.findTypist()
	if person == nil {
		return usage("--interactive needs a terminal; leave it out, and send more with `recoup task prompt`")
	}
	a.conversing = true
	c := &conversation{app: a, editor: lineedit.New(person.terminal, person, os.Stderr), send: send, task: t}
	// The first Ctrl-C ends ctx for good, and here it is to end only a turn.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM)
	defer stop()
	a.progress.Notef(`Ctrl-C stops a turn, and Ctrl-D leaves. End a line with \ to add another.`)
	if err := c.run(ctx, first, person); err != nil {
		a.progress.Printf("recoup: %s", a.explain(err))
		return statusOf(err)
	}
	if c.task == nil {
		return nil
	}
	if err := a.summarize(ctx, c.task); err != nil {
		return err
	}
	if c.task.GetState() == launchv1.TaskState_TASK_STATE_CANCELLED && ctx.Err() == nil {
		return nil // They stopped it themselves.
	}
	return taskStatus(ctx, c.task)
}

func (c *conversation) run(ctx context.Context, prompt string, person *typist) error {
	if prompt != "" {
		c.editor.Remember(prompt)
	}
	for isTyped := false; ctx.Err() == nil; isTyped = true {
		if prompt != "" {
			c.progress.OmitsPrompts = isTyped
			err := c.turn(ctx, prompt)
			// A prompt that is refused stays in the history, to be mended.
			if c.task != nil && (apierr.Is(err, apierr.InvalidArgument) || apierr.Is(err, apierr.WrongState)) {
				c.progress.Checkf(false, "%s", c.explain(err))
			} else if err != nil {
				return err
			}
			if attention.InProgress(c.task) {
				return nil // They have left at a question.
			}
		}
		// What was typed during the turn may have been meant for one of its questions.
		err := discardInput(person.terminal)
		if err == nil {
			prompt, err = c.editor.Read(ctx)
		}
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			c.progress.Printf("")
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) turn(ctx context.Context, prompt string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	t, err := c.send(context.WithoutCancel(ctx), prompt)
	if err != nil {
		return err
	}
	c.task = t
	if c.task, err = c.followToRest(ctx, t, true); err != nil {
		c.task = t
		return err
	}
	c.progress.AfterTurn(c.task)
	return nil
}
