package run

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// classify goes by how things ended, never by what they printed: a test that
// prints "401" has found a bug, not a lapsed login.
func classify(f *pb.Failure) pb.FailureClass {
	switch status := f.GetGateResult().GetStatus(); {
	case f.GetFailureClass() != pb.FailureClass_FAILURE_CLASS_UNSPECIFIED:
		return f.GetFailureClass()
	case f.GetFault().GetCategory() == apierr.AgentAuthRequired:
		return pb.FailureClass_FAILURE_CLASS_PROVIDER_AUTH
	case f.GetFault() != nil && f.GetGateResult() == nil:
		// The host could not do the work at all, and no patch changes the host.
		return pb.FailureClass_FAILURE_CLASS_SANDBOX_FAIL
	case status == commonv1.CommandStatus_COMMAND_STATUS_KILLED, status == commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT:
		return pb.FailureClass_FAILURE_CLASS_RUNNER_FAIL
	}
	return pb.FailureClass_FAILURE_CLASS_GATE_FAIL
}

// IsConflict reports whether a run resolves a merge conflict. Its target is then a copy, and may have no gate.
func IsConflict(r *pb.Run) bool {
	return r.GetFailure().GetFailureClass() == pb.FailureClass_FAILURE_CLASS_MERGE_CONFLICT
}

// IsForChecks reports whether a run fixes a pull request's red checks. Only those can then say whether it has worked.
func IsForChecks(r *pb.Run) bool {
	return r.GetFailure().GetFailureClass() == pb.FailureClass_FAILURE_CLASS_CHECKS_FAIL
}

func hasGate(r *pb.Run) bool {
	return !IsConflict(r) && !IsForChecks(r) || r.GetTarget().GetGate() != nil
}

func branchOf(class pb.FailureClass) pb.Branch {
	switch class {
	case pb.FailureClass_FAILURE_CLASS_GATE_FAIL, pb.FailureClass_FAILURE_CLASS_MERGE_CONFLICT, pb.FailureClass_FAILURE_CLASS_CHECKS_FAIL:
		return pb.Branch_BRANCH_PROPOSE_REVIEW_APPLY_RERUN
	case pb.FailureClass_FAILURE_CLASS_RUNNER_FAIL:
		return pb.Branch_BRANCH_REFRESH_CONTEXT_RETRY_ONCE
	}
	return pb.Branch_BRANCH_ESCALATE_IMMEDIATELY
}

func summarize(f *pb.Failure) string {
	switch {
	case f.GetSummary() != "":
		return safe(f.GetSummary())
	case f.GetGateResult() != nil:
		return "the gate " + commands.Ending(f.GetGateResult())
	case f.GetFault() != nil:
		return f.GetFault().GetMessage()
	}
	return "the step " + f.GetFailedStep() + " failed"
}

func fingerprint(f *pb.Failure, target *pb.Target) string {
	evidence := bytes.Join([][]byte{[]byte(f.GetSummary()), f.GetGateResult().GetOutput(), f.GetFault().GetDetails()}, []byte{0})
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %q %q", f.GetFailedStep(), f.GetFailureClass(),
		target.GetHost(), target.GetDirectory(), commands.Line(target.GetGate()), commands.WithoutNoise(evidence)))
	return fmt.Sprintf("%.16x", sum)
}
