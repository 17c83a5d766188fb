// Package notifier tells a daemon's user about their tasks: with the command in
// their settings, or else on their desktop.
package notifier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/gen2brain/beeep"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/settings"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Patience is how long telling one notice may take.
const Patience = 15 * time.Second

// Notifier reads the settings for each notice, so that a change needs no restart.
type Notifier struct {
	Patience time.Duration
}

// Wants implements service.Notifier.
func (Notifier) Wants(isWatched bool) bool {
	file, err := settings.Load()
	switch {
	case err != nil:
		return true // Tell reports it.
	case file.Notify == "":
		return !isWatched && hasDesktop()
	}
	return !file.NotifyIsOff()
}

func hasDesktop() bool {
	return runtime.GOOS != "linux" || os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}

// Tell implements service.Notifier.
func (n Notifier) Tell(ctx context.Context, t *launchv1.Task, notice *launchv1.Notice) error {
	file, err := settings.Load()
	if err != nil || file.NotifyIsOff() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, n.Patience)
	defer cancel()
	if file.Notify == "" {
		err = showOnDesktop(ctx, t, notice)
	} else {
		err = runCommand(ctx, file.Notify, t, notice)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("notifying took longer than %v, and was ended; check `notify` in %s", n.Patience, settings.Path())
	}
	return err
}

// payload is what the command reads. Scripts rely on its names.
type payload struct {
	Version int    `json:"version"`
	Event   string `json:"event"`
	TaskID  string `json:"task_id"`
	Title   string `json:"title"`
	State   string `json:"state"`
	Message string `json:"message"`
	Command string `json:"command"`
}

func runCommand(ctx context.Context, line string, t *launchv1.Task, notice *launchv1.Notice) error {
	var input bytes.Buffer
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(payload{
		Version: 1,
		Event:   enum.Name(notice.GetEvent()),
		TaskID:  t.GetId(),
		Title:   t.GetTitle(),
		State:   notice.GetState(),
		Message: notice.GetMessage(),
		Command: notice.GetCommand(),
	}); err != nil {
		return err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	env, output := environ.Own(), clip.NewBuffer(0, 64<<10)
	state, err := proc.Standalone().Run(ctx, proc.Spec{Argv: proc.Shell(line), Dir: home, Env: env, Stdin: &input, Stdout: output, Stderr: output, KeepHelpers: true})
	if err != nil || state.Success() {
		return err
	}
	said := clip.TailText(strings.TrimSpace(redact.New(env).String(string(output.Bytes()))), 200)
	return errors.New(strings.TrimSuffix(fmt.Sprintf("the `notify` command in %s ended with %v: %s", settings.Path(), state, said), ": "))
}

var headlines = map[launchv1.NoticeEvent]string{
	launchv1.NoticeEvent_NOTICE_EVENT_FINISHED:     "is completed",
	launchv1.NoticeEvent_NOTICE_EVENT_FAILED:       "has failed",
	launchv1.NoticeEvent_NOTICE_EVENT_NEEDS_PERSON: "needs you",
	launchv1.NoticeEvent_NOTICE_EVENT_WAITING:      "has to wait",
}

// showOnDesktop shows none of the task's own text, since the library may pass what it is given on a command line.
func showOnDesktop(ctx context.Context, t *launchv1.Task, notice *launchv1.Notice) error {
	shown := make(chan error, 1)
	go func() {
		shown <- beeep.Notify(fmt.Sprintf("Recoup: task %s %s", ids.Short(t.GetId()), headlines[notice.GetEvent()]), notice.GetCommand(), "")
	}()
	select {
	case err := <-shown:
		if err != nil {
			return fmt.Errorf("the desktop took no notification; set `notify` to a command, or to off, in %s (%w)", settings.Path(), err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
