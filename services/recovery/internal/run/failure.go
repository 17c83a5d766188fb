package run

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"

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

func branchOf(class pb.FailureClass) pb.Branch {
	switch class {
	case pb.FailureClass_FAILURE_CLASS_GATE_FAIL:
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

// noise is what differs between two sightings of one failure.
var noise = regexp.MustCompile(`(?i)` +
	`\x1b\[[0-9;]*[a-z]` + // colours
	`|\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?` +
	`|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?` +
	`|\b(?:\d+(?:\.\d+)? ?(?:ns|µs|us|ms|seconds?|secs?|minutes?|s|m|h))+\b` +
	`|duration_ms:? [\d.]+` +
	`|\b0x[0-9a-f]+` +
	`|\b(?:\d{1,3}(?:\.\d{1,3}){3}|localhost)(?::\d+)?|\[[0-9a-f:]*:[0-9a-f:]+\]:\d+` +
	`|\b(?:pid|goroutine)[ =:]+\d+` +
	`|\[\d+ bytes left out\]` +
	`|(?:/private)?(?:/tmp|/var/tmp|/var/folders|\\Temp)[/\\][^\s:"')]*`)

func fingerprint(f *pb.Failure, target *pb.Target) string {
	evidence := bytes.Join([][]byte{[]byte(f.GetSummary()), f.GetGateResult().GetOutput(), f.GetFault().GetDetails()}, []byte{0})
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %q %q", f.GetFailedStep(), f.GetFailureClass(),
		target.GetHost(), target.GetDirectory(), commands.Line(target.GetGate()), noise.ReplaceAll(evidence, nil)))
	return fmt.Sprintf("%.16x", sum)
}
