package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/review"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

// scratch makes the attempt's copy. Later steps get the same one back, because
// they attach to the same operation.
func (s *step) scratch(ctx context.Context, start int) (*executorv1.Scratch, error) {
	shared := *s
	shared.name = "scratch"
	op, record, err := shared.operation(ctx, fmt.Sprint("create", start))
	if err != nil {
		return nil, err
	}
	return hostclient.Follow(ctx, s.host.Patches.CreateScratch, s.scratchRequest(op, ""), record)
}

func (s *step) scratchRequest(op *hostv1.Operation, patchID string) *executorv1.CreateScratchRequest {
	// In a task's root, a link leads to the user's own files.
	return &executorv1.CreateScratchRequest{Operation: op, ScratchId: s.id(), Directory: s.tree(), PatchId: patchID, CutLinks: s.run.GetTarget().GetRoot() != ""}
}

// tree names what is snapshotted and copied.
func (s *step) tree() string {
	return cmp.Or(s.run.GetTarget().GetRoot(), s.run.GetTarget().GetDirectory())
}

func startAttempt(ctx context.Context, s *step) error {
	return s.change(ctx, (*run.Tx).StartAttempt)
}

func propose(ctx context.Context, s *step) error {
	report, err := s.runWorker(ctx, fixer)
	if failed, ok := errors.AsType[*workerFailure](err); ok {
		return s.change(ctx, func(tx *run.Tx) {
			tx.WorkerEnded(false)
			tx.Setback("the fixer " + failed.how)
		})
	} else if err != nil {
		return err
	}

	op, record, err := s.operation(ctx, "capture")
	if err != nil {
		return err
	}
	patch, err := hostclient.Follow(ctx, s.host.Patches.CapturePatch, &executorv1.CapturePatchRequest{
		Operation: op, ScratchId: s.id(), PatchId: fmt.Sprintf("%s-%d", s.id(), s.attempt()),
		Gate: s.run.GetTarget().GetGate(), GateDirectory: s.run.GetTarget().GetDirectory(),
	}, record)
	if apierr.Is(err, apierr.TooLarge) {
		return s.change(ctx, func(tx *run.Tx) {
			tx.WorkerEnded(true)
			tx.Setback(apierr.From(err).Message)
		})
	} else if err != nil {
		return err
	}
	// A fixer such as `ruff --fix` exits with 1 when it has mended only some.
	aside := ""
	if report.exitCode != 0 {
		aside = fmt.Sprintf(" (it exited with %d)", report.exitCode)
	}
	return s.change(ctx, func(tx *run.Tx) {
		tx.WorkerEnded(true)
		tx.Propose(patch, aside)
	})
}

func guard(ctx context.Context, s *step) error {
	findings := review.Guard(run.Current(s.run).GetProposal(), s.run.GetLockedFiles(), s.run.GetFailure().GetConflicts()...)
	return s.change(ctx, func(tx *run.Tx) { tx.Review("the guard", findings) })
}

// rehearse takes a new copy with the patch in it. In the fixer's own, the gate
// could pass on ignored files that the patch does not have.
func rehearse(ctx context.Context, s *step) error {
	op, record, err := s.operation(ctx, "copy")
	if err != nil {
		return err
	}
	scratch, err := hostclient.Follow(ctx, s.host.Patches.CreateScratch, s.scratchRequest(op, run.Current(s.run).GetProposal().GetId()), record)
	if err != nil {
		return err
	}
	gate, err := s.runGate(ctx, scratch, false)
	if err != nil && apierr.FaultOf(err).GetCategory() == apierr.ToolMissing {
		return s.change(ctx, func(tx *run.Tx) { tx.Setback("with the fix, " + apierr.From(err).Message) })
	} else if err != nil {
		return err
	}
	return s.change(ctx, func(tx *run.Tx) { tx.Rehearse(gate) })
}

// secondReview comes after the rehearsal, so nothing that a reviewer does to
// the copy can count.
func secondReview(ctx context.Context, s *step) error {
	report, err := s.runWorker(ctx, reviewer)
	finding := review.ReadAnswer(report.reply)
	if failed, ok := errors.AsType[*workerFailure](err); ok {
		finding = review.Undecided("it " + failed.how)
	} else if err != nil {
		return err
	} else if report.exitCode != 0 && finding.GetVerdict() == pb.Verdict_VERDICT_APPROVED {
		finding = review.Undecided(fmt.Sprintf("it approved, but exited with %d", report.exitCode))
	}
	return s.change(ctx, func(tx *run.Tx) {
		tx.WorkerEnded(err == nil)
		tx.Review("the reviewer", []*pb.Finding{finding})
	})
}
