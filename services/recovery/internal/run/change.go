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

// Change is a run that is being changed, and the ledger entries that say how.
// Its methods are the only way in which a run moves. After one is refused, Err
// is set and the caller must drop the change.
type Change struct {
	Run     *pb.Run
	Entries []*pb.LedgerEntry
	Err     error
}

func safe(text string) string { return clip.Head(redact.New(nil).String(text), maxMessage) }

func (c *Change) record(t pb.Transition, format string, args ...any) *pb.LedgerEntry {
	state, allowed := Next(c.Run, t)
	if !allowed {
		c.refuse(apierr.WrongState, "is %s, so it cannot be %s", enum.Name(state), strings.ReplaceAll(enum.Name(t), "_", " "))
	}
	c.Run.State = state
	entry := &pb.LedgerEntry{
		RunId: c.Run.GetAttemptId(), Transition: t, Phase: moves[t].phase, State: state,
		Attempt: Current(c.Run).GetNumber(), Message: safe(fmt.Sprintf(format, args...)),
	}
	c.Entries = append(c.Entries, entry)
	return entry
}

func (c *Change) refuse(reason commonv1.ErrorReason, format string, args ...any) {
	if c.Err == nil {
		c.Err = apierr.New(reason, "run %s %s", ids.Short(c.Run.GetAttemptId()), fmt.Sprintf(format, args...))
	}
}

// Decide settles how the run ends, unless that is settled.
func (c *Change) Decide(outcome pb.Outcome, format string, args ...any) {
	if c.Run.GetEnding() == nil {
		c.Run.Ending = &pb.Ending{Outcome: outcome, Reason: safe(fmt.Sprintf(format, args...))}
		c.Run.WaitingForEnvironment, c.Run.ConfirmBy = false, nil
	}
}

var providerOutages = []commonv1.FailureCategory{apierr.AgentRateLimited, apierr.AgentNoCredit, apierr.AgentOverloaded, apierr.ConnectionLost}

// Escalate ends the run on an error that no other attempt could get past.
func (c *Change) Escalate(err error) {
	if c.Run.GetEnding() == nil {
		c.Decide(pb.Outcome_OUTCOME_ESCALATED, "%s", apierr.From(err).Message)
		c.Run.Ending.Fault = apierr.From(err).Fault
		// A fixer that its provider would not serve has not had its try.
		wasNotServed := slices.Contains(providerOutages, c.Run.GetEnding().GetFault().GetCategory())
		if a := Current(c.Run); a != nil && a.GetProposal() == nil && wasNotServed {
			c.Run.Attempts = c.Run.GetAttempts()[:a.GetNumber()-1]
		}
	}
}

// Classify records the failure's class. gate is the result of the run's own
// first try of the gate, or nil if the caller brought the evidence.
func (c *Change) Classify(gate *commonv1.CommandResult) {
	f := c.Run.GetFailure()
	if gate != nil {
		f.GateResult = gate
		if commands.Passed(gate) {
			c.Decide(pb.Outcome_OUTCOME_ALREADY_GREEN, "the gate is green already")
			return
		}
		f.Summary, f.FailureClass = summarize(f), classify(f)
		c.Run.Branch = branchOf(f.GetFailureClass())
	}
	c.record(pb.Transition_TRANSITION_CLASSIFIED, "%s: %s", enum.Name(f.GetFailureClass()), f.GetSummary()).GateResult = f.GetGateResult()
	if c.Run.GetBranch() == pb.Branch_BRANCH_ESCALATE_IMMEDIATELY {
		c.Decide(pb.Outcome_OUTCOME_ESCALATED, "no change to the code mends a %s failure, so it takes a person: %s", enum.Name(f.GetFailureClass()), f.GetSummary())
	}
}

// Freeze records the lease.
func (c *Change) Freeze(paths []string, at *timestamppb.Timestamp) {
	c.Run.LockedFiles, c.Run.FreezeEventUtc = paths, at
	c.record(pb.Transition_TRANSITION_FROZEN, "locked %s", strings.Join(paths, ", "))
}

// Snapshot records the snapshot.
func (c *Change) Snapshot(id string, savedFiles int32) {
	c.Run.PreSnapshotIds = append(c.Run.PreSnapshotIds, id)
	c.record(pb.Transition_TRANSITION_SNAPSHOT_TAKEN, "saved %s that git does not have", count(int(savedFiles), "file"))
}

// Recheck records the gate's second try on the unchanged workspace.
func (c *Change) Recheck(gate *commonv1.CommandResult) {
	c.Run.Recheck = gate
	when := "run again with no change"
	if c.Run.GetBranch() == pb.Branch_BRANCH_REFRESH_CONTEXT_RETRY_ONCE {
		when = "retried after a fresh scan"
	}
	c.record(pb.Transition_TRANSITION_RECHECKED, "%s, the gate %s", when, commands.Ending(gate)).GateResult = gate
	if commands.Passed(gate) && c.Run.GetFailure().GetGateResult() == nil && c.Run.GetBranch() == pb.Branch_BRANCH_PROPOSE_REVIEW_APPLY_RERUN {
		c.Decide(pb.Outcome_OUTCOME_ALREADY_GREEN, "the gate is green already")
	} else if commands.Passed(gate) {
		c.Decide(pb.Outcome_OUTCOME_FLAKY, "the gate passed on a second try with no change, so it is flaky")
	}
}

// StartAttempt begins a round of the fix loop.
func (c *Change) StartAttempt() {
	number := int32(len(c.Run.GetAttempts()) + 1)
	c.Run.Attempts = append(c.Run.Attempts, &pb.Attempt{Number: number})
	c.record(pb.Transition_TRANSITION_ATTEMPT_STARTED, "attempt %d of %d, in a scratch copy", number, c.Run.GetPolicy().GetMaxAttempts())
}

// Propose records what the fixer made. Trying again is no use after nothing,
// or after the same again. aside says how the fixer ended, if that was unusual.
func (c *Change) Propose(patch *commonv1.Patch, aside string) {
	if len(patch.GetChanges()) == 0 {
		c.giveUp("the fixer changed nothing" + aside)
		return
	}
	if i := slices.IndexFunc(c.Run.GetAttempts(), func(a *pb.Attempt) bool { return a.GetProposal().GetDigest() == patch.GetDigest() }); i >= 0 {
		c.giveUp(fmt.Sprintf("the fixer repeated attempt %d, where %s", i+1, c.Run.GetAttempts()[i].GetSetback()))
		return
	}
	Current(c.Run).Proposal = patch
	c.record(pb.Transition_TRANSITION_PROPOSED, "the fixer changed %s%s", count(len(patch.GetChanges()), "file"), aside).Proposal = patch
}

func (c *Change) giveUp(why string) {
	c.Decide(pb.Outcome_OUTCOME_UNFIXED, "%s", why)
	c.Setback(why)
}

// Setback ends an attempt that came to nothing, and the run too if it was the last.
func (c *Change) Setback(why string) {
	Current(c.Run).Setback = safe(why)
	c.record(pb.Transition_TRANSITION_ATTEMPT_FAILED, "%s", why)
	if n := len(c.Run.GetAttempts()); n >= int(c.Run.GetPolicy().GetMaxAttempts()) {
		c.Decide(pb.Outcome_OUTCOME_UNFIXED, "no fix in %s; in the last, %s", count(n, "attempt"), why)
	}
}

// Review adds one reviewer's findings to the attempt's review.
func (c *Change) Review(by string, findings []*pb.Finding) {
	attempt := Current(c.Run)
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
	c.record(pb.Transition_TRANSITION_REVIEWED, "%s: %s", by, strings.ReplaceAll(enum.Name(added.GetVerdict()), "_", " ")).Review = added

	why := strings.TrimSpace(string(gravest.GetPath()) + " " + gravest.GetMessage())
	switch added.GetVerdict() {
	case pb.Verdict_VERDICT_ESCALATED:
		c.Decide(pb.Outcome_OUTCOME_ESCALATED, "the fix was not applied: %s", why)
	case pb.Verdict_VERDICT_REJECTED, pb.Verdict_VERDICT_NEEDS_REVISION:
		c.Setback(by + " turned the fix down: " + why)
	}
}

// Rehearse records the gate's result in the scratch copy.
func (c *Change) Rehearse(gate *commonv1.CommandResult) {
	Current(c.Run).Rehearsal = gate
	c.record(pb.Transition_TRANSITION_REHEARSED, "in the scratch copy, the gate %s", commands.Ending(gate)).GateResult = gate
	if !commands.Passed(gate) {
		c.Setback("the gate was still red with the fix")
	}
}

// Submit puts a reviewed proposal to whoever must decide on it.
func (c *Change) Submit(now time.Time) {
	switch {
	case c.Run.GetEnding() != nil:
	case c.Run.GetPolicy().GetProposeOnly():
		c.succeed("the fix is ready, and nothing was changed")
	case NeedsPerson(c.Run):
		c.Run.ConfirmBy = timestamppb.New(now.Add(c.Run.GetPolicy().GetConfirmTimeout().AsDuration()))
		c.record(pb.Transition_TRANSITION_CONFIRMATION_REQUESTED, "the fix waits for a person")
	default:
		Current(c.Run).Confirmed = true
		c.record(pb.Transition_TRANSITION_CONFIRMED, "confirmed automatically")
	}
}

// Apply records that the patch is in the live workspace.
func (c *Change) Apply() {
	c.record(pb.Transition_TRANSITION_APPLIED, "changed %s in the workspace", count(len(Current(c.Run).GetProposal().GetChanges()), "file"))
}

// Rerun records the gate's result with the patch applied.
func (c *Change) Rerun(gate *commonv1.CommandResult) {
	Current(c.Run).Rerun = gate
	c.record(pb.Transition_TRANSITION_GATE_RERUN, "the gate %s", commands.Ending(gate)).GateResult = gate
	if commands.Passed(gate) {
		c.succeed("the fix is applied, and the gate is green")
	}
}

func (c *Change) succeed(reason string) {
	if Current(c.Run).GetReview().GetVerdict() == pb.Verdict_VERDICT_APPROVED {
		c.Decide(pb.Outcome_OUTCOME_FIXED, "%s", reason)
	} else {
		c.Decide(pb.Outcome_OUTCOME_FLAGGED, "%s; the review flagged it, so look it over", reason)
	}
}

// RollBack records that the patch was taken back. left is empty if all of it
// was, and else says what remains, which outweighs any other ending.
func (c *Change) RollBack(left string) {
	if left != "" {
		c.Run.Ending = nil
		c.Decide(pb.Outcome_OUTCOME_ESCALATED, "%s", left)
	}
	switch {
	case c.Run.GetState() != Rerunning: // The patch never went in.
	case left != "":
		c.record(pb.Transition_TRANSITION_ROLLED_BACK, "the fix could not be taken back whole")
	default:
		c.record(pb.Transition_TRANSITION_ROLLED_BACK, "took the fix back")
		if c.Run.GetEnding() == nil {
			c.Setback("the gate was still red with the fix")
		}
	}
}

// Thaw records the end of the freeze, if there was one.
func (c *Change) Thaw() {
	if c.Run.GetFreezeEventUtc() != nil {
		c.Run.LockedFiles = nil
		c.record(pb.Transition_TRANSITION_THAWED, "unlocked the workspace")
	}
}

// End gives the run its final state.
func (c *Change) End() {
	c.record(pb.Transition_TRANSITION_ENDED, "%s: %s", enum.Name(finalState(c.Run)), c.Run.GetEnding().GetReason())
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
