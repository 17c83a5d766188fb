package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/cmd/recoup/internal/daemon"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/server/rpc"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// fixToPatch is `recoup fix --patch`. With no server named, the services run in
// this process, so that a CI job is left with no daemon and no run.
func (a *app) fixToPatch(ctx context.Context, req *recoveryv1.StartRunRequest, file string) (err error) {
	ctx, stopListening := untilHangup(ctx)
	defer stopListening()
	// Found now, a bad path costs no fixer's time.
	if err := checkPatchFile(file); err != nil {
		return err
	}
	req.Policy.ProposeOnly = true
	if _, err := fixpolicy.Complete(req.GetPolicy()); err != nil {
		return err
	}
	if a.server != "" {
		err = a.connect(ctx)
	} else if a.env, err = a.environment(); err == nil {
		conn, stop, startErr := daemon.Once(ctx, a.services)
		if startErr != nil {
			return startErr
		}
		defer func() {
			if err := stop(); err != nil {
				a.progress.Notef("The run's files were not all removed: %v", err)
			}
		}()
		a.recovery = recoveryv1.NewRecoveryServiceClient(conn)
	}
	if err != nil {
		return err
	}

	started, err := a.startRun(ctx, req)
	if err != nil {
		return err
	}
	if started.GetExisting() {
		return apierr.New(apierr.WorkspaceBusy, "let run %s end first, or cancel it", ids.Short(started.GetRun().GetAttemptId()))
	}
	r, err := a.follower(true).Run(ctx, started.GetRun(), nil)
	if err != nil {
		return err
	}
	a.progress.Printf("")
	if outcome := r.GetEnding().GetOutcome(); outcome != recoveryv1.Outcome_OUTCOME_FIXED && outcome != recoveryv1.Outcome_OUTCOME_FLAGGED {
		return errors.Join(a.showRun(r), runStatus(ctx, r))
	}
	if err := a.writePatch(ctx, r, file); err != nil {
		return fmt.Errorf("the fix was not written: %w", err)
	}
	if err := a.showRun(r); err != nil {
		return err
	}
	file, _ = filepath.Abs(file) // The working directory has been read before.
	a.progress.Notef("Apply it with: %s", commands.Join("git", "-C", view.Latest(r).GetProposal().GetRoot(), "apply", file))
	if !fixpolicy.Trusts(r.GetPolicy(), view.Latest(r).GetReview()) {
		return exitWaiting
	}
	return nil
}

func (a *app) writePatch(ctx context.Context, r *recoveryv1.Run, file string) error {
	var patch bytes.Buffer
	for piece, err := range rpc.Messages(a.recovery.ReadProposal(ctx, &recoveryv1.ReadProposalRequest{RunId: r.GetAttemptId()})) {
		if err != nil {
			return err
		}
		patch.Write(piece.GetDiff())
	}
	if err := checkPatchFile(file); err != nil {
		return err
	}
	return os.WriteFile(file, patch.Bytes(), 0o666)
}

// checkPatchFile lets nothing be overwritten but an earlier patch.
func checkPatchFile(file string) error {
	info, err := os.Stat(file)
	switch {
	case file == "" || file == "-" || err == nil && info.IsDir():
		return usage("--patch takes the name of a file, and %q is not one", file)
	case err != nil:
		if _, err := os.Stat(filepath.Dir(file)); err != nil {
			return usage("--patch: there is no directory %s; make it first", filepath.Dir(file))
		}
	case info.Mode().IsRegular() && info.Size() > 0:
		if text, _ := os.ReadFile(file); !bytes.HasPrefix(text, []byte("diff --git ")) {
			return usage("--patch: %s exists and is no patch, so it is not overwritten; choose another name", file)
		}
	}
	return nil
}
