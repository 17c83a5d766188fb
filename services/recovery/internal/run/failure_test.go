package run

import (
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func ended(status commonv1.CommandStatus, output string) *commonv1.CommandResult {
	return &commonv1.CommandResult{Status: status, ExitCode: 1, Output: []byte(output)}
}

func red(output string) *commonv1.CommandResult {
	return ended(commonv1.CommandStatus_COMMAND_STATUS_FAILED, output)
}

func TestClassAndBranch(t *testing.T) {
	const (
		loop     = pb.Branch_BRANCH_PROPOSE_REVIEW_APPLY_RERUN
		retry    = pb.Branch_BRANCH_REFRESH_CONTEXT_RETRY_ONCE
		escalate = pb.Branch_BRANCH_ESCALATE_IMMEDIATELY
	)
	for name, c := range map[string]struct {
		failure *pb.Failure
		class   pb.FailureClass
		branch  pb.Branch
	}{
		"a test prints 401": {&pb.Failure{GateResult: red("401 Unauthorized: invalid API key; killed")}, pb.FailureClass_FAILURE_CLASS_GATE_FAIL, loop},
		"killed":            {&pb.Failure{GateResult: ended(commonv1.CommandStatus_COMMAND_STATUS_KILLED, "")}, pb.FailureClass_FAILURE_CLASS_RUNNER_FAIL, retry},
		"timed out":         {&pb.Failure{GateResult: ended(commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT, "")}, pb.FailureClass_FAILURE_CLASS_RUNNER_FAIL, retry},
		"no login":          {&pb.Failure{Fault: &commonv1.Fault{Category: apierr.AgentAuthRequired}}, pb.FailureClass_FAILURE_CLASS_PROVIDER_AUTH, escalate},
		"a full disk":       {&pb.Failure{Fault: &commonv1.Fault{Category: apierr.DiskFull}}, pb.FailureClass_FAILURE_CLASS_SANDBOX_FAIL, escalate},
		"given":             {&pb.Failure{FailureClass: pb.FailureClass_FAILURE_CLASS_SECRET_RISK, GateResult: red("")}, pb.FailureClass_FAILURE_CLASS_SECRET_RISK, escalate},
	} {
		if class := classify(c.failure); class != c.class || branchOf(class) != c.branch {
			t.Errorf("%s: %v and %v, want %v and %v", name, class, branchOf(class), c.class, c.branch)
		}
	}
}

func TestFingerprint(t *testing.T) {
	of := func(output string) string {
		return fingerprint(&pb.Failure{GateResult: red(output)}, &pb.Target{Directory: "/src"})
	}
	for first, second := range map[string]string{
		"--- FAIL: TestSum (0.02s)":                "--- FAIL: TestSum (1m3.5s)",
		"2031-04-05T10:11:12.345Z boom":            "2031-04-06 23:00:01+02:00 boom",
		"1 failed in 0.31 seconds":                 "1 failed in 12.07 seconds",
		"goroutine 18 panics at 0xc000123456":      "goroutine 7 panics at 0xc0009abcde",
		"dial 127.0.0.1:41234: refused":            "dial [::1]:39001: refused",
		"open /tmp/TestSum123/001/a: no such file": "open /var/folders/x1/T/TestSum9/001/a: no such file",
		"\x1b[31mFAIL\x1b[0m":                      "FAIL",
	} {
		if of(first) != of(second) {
			t.Errorf("%q and %q differ", first, second)
		}
	}
	for first, second := range map[string]string{
		"FAIL: TestSum":    "FAIL: TestProduct",
		"got 41, want 42":  "got 40, want 42",
		"sum.go:12: wrong": "mul.go:12: wrong",
	} {
		if of(first) == of(second) {
			t.Errorf("%q and %q are taken for one failure", first, second)
		}
	}
}
