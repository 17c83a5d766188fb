package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const maxMessage = 4 << 10

// Tx is a run that is being changed in one transaction, and the ledger entries that say how.
// Its methods are the only way in which a run moves. After one is refused, Err
// is set and the caller must drop the change.
type Tx struct {
	Run     *pb.Run
	Entries []*pb.LedgerEntry
	// Activities come before the entries. They are for whoever watches, and no part of the ledger.
	Activities []*commonv1.Activity
	Err        error
}

// Note records a line of Recoup's own.
func (tx *Tx) Note(text string) {
	tx.Activities = append(tx.Activities, &commonv1.Activity{Kind: &commonv1.Activity_Note{Note: safe(text)}})
}

func safe(text string) string { return clip.Head(redact.New(nil).String(text), maxMessage) }

func (tx *Tx) record(t pb.Transition, format string, args ...any) *pb.LedgerEntry {
	state, allowed := stateAfter(tx.Run, t)
	if !allowed {
		tx.refuse(apierr.WrongState, "is %s, so it cannot be %s", enum.Name(state), strings.ReplaceAll(enum.Name(t), "_", " "))
	}
	tx.Run.State = state
	tx.noteProgress(t)
	entry := &pb.LedgerEntry{
		RunId: tx.Run.GetAttemptId(), Transition: t, Phase: moves[t].phase, State: state,
		Attempt: Current(tx.Run).GetNumber(), Message: safe(fmt.Sprintf(format, args...)),
	}
	tx.Entries = append(tx.Entries, entry)
	return entry
}

func (tx *Tx) refuse(reason commonv1.ErrorReason, format string, args ...any) {
	if tx.Err == nil {
		tx.Err = apierr.New(reason, "run %s %s", ids.Short(tx.Run.GetAttemptId()), fmt.Sprintf(format, args...))
	}
}

// Decide settles how the run ends, unless that is settled.
func (tx *Tx) Decide(outcome pb.Outcome, format string, args ...any) {
	if tx.Run.GetEnding() == nil {
		tx.Run.Ending = &pb.Ending{Outcome: outcome, Reason: safe(fmt.Sprintf(format, args...))}
		tx.Run.WaitingForEnvironment, tx.Run.ConfirmBy, tx.Run.Wait = false, nil, nil
	}
}

// Fail records what the error of a step means for the run.
func (tx *Tx) Fail(step Step, cause error, now time.Time) {
	switch {
	case step == StepLastRollback || step == StepThaw:
		tx.putOff(cause, now)
	case apierr.Is(cause, apierr.EnvironmentMissing):
		tx.awaitEnvironment(now)
	default:
		tx.Escalate(cause)
	}
}

// Escalate ends the run on an error that no other attempt could get past.
func (tx *Tx) Escalate(err error) {
	if tx.Run.GetEnding() == nil {
		tx.Decide(pb.Outcome_OUTCOME_ESCALATED, "%s", apierr.From(err).Message)
		tx.Run.Ending.Fault = apierr.From(err).Fault
		// A fixer that its provider would not serve has not had its try.
		category := tx.Run.GetEnding().GetFault().GetCategory()
		wasNotServed := slices.Contains(providerOutages, category)
		if a := Current(tx.Run); a != nil && a.GetProposal() == nil && wasNotServed {
			tx.Run.Attempts = tx.Run.GetAttempts()[:a.GetNumber()-1]
		}
	}
}

// Classify records the failure's class. gate is the result of the run's own
// first try of the gate, or nil if the caller brought the evidence.
func (tx *Tx) Classify(gate *commonv1.CommandResult) {
	f := tx.Run.GetFailure()
	if gate != nil {
		f.GateResult = gate
		if commands.Passed(gate) {
			tx.Decide(pb.Outcome_OUTCOME_ALREADY_GREEN, "the gate is green already")
			return
		}
		f.Summary, f.FailureClass = summarize(f), classify(f)
		tx.Run.Branch = branchOf(f.GetFailureClass())
	}
	tx.record(pb.Transition_TRANSITION_CLASSIFIED, "%s: %s", enum.Name(f.GetFailureClass()), f.GetSummary()).GateResult = f.GetGateResult()
	if tx.Run.GetBranch() == pb.Branch_BRANCH_ESCALATE_IMMEDIATELY {
		tx.Decide(pb.Outcome_OUTCOME_ESCALATED, "no change to the code mends a %s failure, so it takes a person: %s", enum.Name(f.GetFailureClass()), f.GetSummary())
	}
}

// Freeze records the lease.
func (tx *Tx) Freeze(paths []string, at *timestamppb.Timestamp) {
	tx.Run.LockedFiles, tx.Run.FreezeEventUtc = paths, at
	tx.record(pb.Transition_TRANSITION_FROZEN, "locked %s", strings.Join(paths, ", "))
}

// Snapshot records the snapshot.
func (tx *Tx) Snapshot(id string, savedFiles int32) {
	tx.Run.PreSnapshotIds = append(tx.Run.PreSnapshotIds, id)
	tx.record(pb.Transition_TRANSITION_SNAPSHOT_TAKEN, "saved %s that git does not have", count(int(savedFiles), "file"))
}

// Recheck records the gate's second try on the unchanged workspace.
func (tx *Tx) Recheck(gate *commonv1.CommandResult) {
	tx.Run.Recheck = gate
	retried := "ran the gate again, unchanged, and it"
	if tx.Run.GetBranch() == pb.Branch_BRANCH_REFRESH_CONTEXT_RETRY_ONCE {
		retried = "retried after a fresh scan, the gate"
	}
	tx.record(pb.Transition_TRANSITION_RECHECKED, "%s %s", retried, commands.Ending(gate)).GateResult = gate
	if commands.Passed(gate) && tx.Run.GetFailure().GetGateResult() == nil && tx.Run.GetBranch() == pb.Branch_BRANCH_PROPOSE_REVIEW_APPLY_RERUN {
		tx.Decide(pb.Outcome_OUTCOME_ALREADY_GREEN, "the gate is green already")
	} else if commands.Passed(gate) {
		tx.Decide(pb.Outcome_OUTCOME_FLAKY, "the gate passed on a second try with no change, so it is flaky")
	}
}

// StartAttempt begins a round of the fix loop.
func (tx *Tx) StartAttempt() {
	number := int32(len(tx.Run.GetAttempts()) + 1)
	tx.Run.Attempts = append(tx.Run.Attempts, &pb.Attempt{Number: number})
	tx.record(pb.Transition_TRANSITION_ATTEMPT_STARTED, "attempt %d of %d, in a scratch copy", number, tx.Run.GetPolicy().GetMaxAttempts())
}

// Propose records what the fixer made. Trying again is no use after nothing,
// or after the same again. aside says how the fixer ended, if that was unusual.
func (tx *Tx) Propose(patch *commonv1.Patch, aside string) {
	if len(patch.GetChanges()) == 0 {
		tx.giveUp("the fixer changed nothing" + aside)
		return
	}
	if i := slices.IndexFunc(tx.Run.GetAttempts(), func(a *pb.Attempt) bool { return a.GetProposal().GetDigest() == patch.GetDigest() }); i >= 0 {
		tx.giveUp(fmt.Sprintf("the fixer repeated attempt %d, where %s", i+1, tx.Run.GetAttempts()[i].GetSetback()))
		return
	}
	Current(tx.Run).Proposal = patch
	tx.record(pb.Transition_TRANSITION_PROPOSED, "the fixer changed %s%s", count(len(patch.GetChanges()), "file"), aside).Proposal = patch
}

func (tx *Tx) giveUp(why string) {
	tx.Decide(pb.Outcome_OUTCOME_UNFIXED, "%s", why)
	tx.Setback(why)
}

// Setback ends an attempt that came to nothing, and the run too if it was the last.
func (tx *Tx) Setback(why string) {
	Current(tx.Run).Setback = safe(why)
	tx.record(pb.Transition_TRANSITION_ATTEMPT_FAILED, "%s", why)
	if n := len(tx.Run.GetAttempts()); n >= int(tx.Run.GetPolicy().GetMaxAttempts()) {
		tx.Decide(pb.Outcome_OUTCOME_UNFIXED, "no fix in %s; in the last, %s", count(n, "attempt"), why)
	}
}

// Review adds one reviewer's findings to the attempt's review.
func (tx *Tx) Review(by string, findings []*pb.Finding) {
	attempt := Current(tx.Run)
	added := &pb.Review{Verdict: pb.Verdict_VERDICT_APPROVED, Findings: findings}
	var gravest *pb.Finding
	for _, f := range findings {
		if f.Message = safe(f.GetMessage()); f.GetVerdict() > added.GetVerdict() {
			added.Verdict, gravest = f.GetVerdict(), f
		}
	}
	attempt.Review = &pb.Review{
		Verdict:  max(attempt.GetReview().GetVerdict(), added.GetVerdict()),
		Findings: append(attempt.GetReview().GetFindings(), findings...),
	}
	tx.record(pb.Transition_TRANSITION_REVIEWED, "%s: %s", by, strings.ReplaceAll(enum.Name(added.GetVerdict()), "_", " ")).Review = added

	why := strings.TrimSpace(string(gravest.GetPath()) + " " + gravest.GetMessage())
	switch added.GetVerdict() {
	case pb.Verdict_VERDICT_ESCALATED:
		tx.Decide(pb.Outcome_OUTCOME_ESCALATED, "the fix was not applied: %s", why)
	case pb.Verdict_VERDICT_REJECTED, pb.Verdict_VERDICT_NEEDS_REVISION:
		tx.Setback(by + " turned the fix down: " + why)
	}
}

// Rehearse records the gate's result in the scratch copy.
func (tx *Tx) Rehearse(gate *commonv1.CommandResult) {
	Current(tx.Run).Rehearsal = gate
	tx.record(pb.Transition_TRANSITION_REHEARSED, "in the scratch copy, the gate %s", commands.Ending(gate)).GateResult = gate
	if !commands.Passed(gate) {
		tx.Setback("the gate was still red with the fix")
	}
}

// Submit puts a reviewed proposal to whoever must decide on it.
func (tx *Tx) Submit(now time.Time) {
	switch {
	case tx.Run.GetEnding() != nil:
	case tx.Run.GetPolicy().GetProposeOnly():
		tx.succeed("the fix is ready, and nothing was changed")
	case NeedsPerson(tx.Run):
		tx.Run.ConfirmBy = timestamppb.New(now.Add(tx.Run.GetPolicy().GetConfirmTimeout().AsDuration()))
		tx.record(pb.Transition_TRANSITION_CONFIRMATION_REQUESTED, "the fix waits for a person")
	default:
		Current(tx.Run).Confirmed = true
		tx.record(pb.Transition_TRANSITION_CONFIRMED, "confirmed automatically")
	}
}

// Apply records that the patch is in the live workspace.
func (tx *Tx) Apply() {
	where := "the workspace"
	if IsConflict(tx.Run) {
		where = "the merged copy"
	}
	tx.record(pb.Transition_TRANSITION_APPLIED, "changed %s in %s", count(len(Current(tx.Run).GetProposal().GetChanges()), "file"), where)
	switch {
	case hasGate(tx.Run):
	case IsForChecks(tx.Run):
		tx.succeed("the fix is applied, and the pull request's checks will judge it")
	default:
		tx.succeed("the conflict is resolved")
	}
}

// Rerun records the gate's result with the patch applied.
func (tx *Tx) Rerun(gate *commonv1.CommandResult) {
	Current(tx.Run).Rerun = gate
	tx.record(pb.Transition_TRANSITION_GATE_RERUN, "the gate %s", commands.Ending(gate)).GateResult = gate
	switch {
	case !commands.Passed(gate):
	case IsConflict(tx.Run):
		tx.succeed("the conflict is resolved, and the gate is green")
	case IsForChecks(tx.Run):
		tx.succeed("the fix is applied and the gate is green, and the pull request's checks will judge it")
	default:
		tx.succeed("the fix is applied, and the gate is green")
	}
}

func (tx *Tx) succeed(reason string) {
	if Current(tx.Run).GetReview().GetVerdict() == pb.Verdict_VERDICT_APPROVED {
		tx.Decide(pb.Outcome_OUTCOME_FIXED, "%s", reason)
	} else {
		tx.Decide(pb.Outcome_OUTCOME_FLAGGED, "%s; the review flagged it, so look it over", reason)
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
