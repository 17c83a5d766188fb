package run

import (
	"cmp"
	"path"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	maxPaths  = 1000
	maxPrompt = 64 << 10
	// maxConflicts is for all of a task's repositories together.
	maxConflicts = 10_000
)

// New returns the run that a request asks for, with its defaults filled in and
// the caller's evidence redacted.
func New(id string, req *pb.StartRunRequest, now time.Time) (*pb.Run, error) {
	if req.GetTaskId() != "" {
		if err := ids.Check("task_id", req.GetTaskId()); err != nil {
			return nil, err
		}
	}
	redactor := redact.ForEnvironment(req.GetEnvironment())
	r := &pb.Run{AttemptId: id, TaskId: req.GetTaskId(), State: Created, CreatedAt: timestamppb.New(now), Target: &pb.Target{}}
	proto.Merge(r.GetTarget(), req.GetTarget())
	r.Target.Host = cmp.Or(r.GetTarget().GetHost(), hostclient.Local)
	r.Target.Prompt = clip.Head(redactor.String(r.GetTarget().GetPrompt()), maxPrompt)

	r.Failure = &pb.Failure{FailedStep: "gate"}
	if given := req.GetFailure(); given != nil {
		if _, known := pb.FailureClass_name[int32(given.GetFailureClass())]; !known {
			return nil, apierr.Invalid("there is no failure class %d", given.GetFailureClass())
		}
		r.Failure = redactFailure(given, redactor)
		r.Failure.Summary, r.Failure.FailureClass = summarize(r.GetFailure()), classify(r.GetFailure())
		r.Branch = branchOf(r.GetFailure().GetFailureClass())
	}
	r.Failure.Fingerprint = fingerprint(r.GetFailure(), r.GetTarget())
	if r.GetBranch() == pb.Branch_BRANCH_ESCALATE_IMMEDIATELY {
		return r, nil
	}

	if IsConflict(r) && (len(r.GetFailure().GetConflicts()) == 0 || len(r.GetFailure().GetConflicts()) > maxConflicts) {
		return nil, apierr.Invalid("a merge_conflict must name 1 to %d conflicts", maxConflicts)
	}
	var err error
	r.Policy, err = fixpolicy.Complete(req.GetPolicy())
	if hasGate(r) {
		err = cmp.Or(commands.Check("gate", r.GetTarget().GetGate()), err)
	}
	return r, cmp.Or(completeTarget(r.GetTarget()), err)
}

func redactFailure(given *pb.Failure, r *redact.Redactor) *pb.Failure {
	f := &pb.Failure{
		FailedStep:   clip.Head(r.String(cmp.Or(given.GetFailedStep(), "gate")), 128),
		Summary:      r.String(given.GetSummary()),
		FailureClass: given.GetFailureClass(),
		GateResult:   proto.CloneOf(given.GetGateResult()),
		Conflicts:    given.GetConflicts(),
		BaseLog:      clip.Head(r.String(given.GetBaseLog()), maxPrompt),
		CheckOutput:  clip.Head(r.String(given.GetCheckOutput()), maxPrompt),
	}
	if output := r.Bytes(f.GetGateResult().GetOutput()); len(output) > 0 {
		// A little over what a host keeps, so that its own result passes unchanged.
		kept := clip.NewBuffer(17<<10, 48<<10)
		_, _ = kept.Write(output)
		f.GateResult.Output = kept.Bytes()
	}
	if given.GetFault() != nil {
		f.Fault = apierr.SafeFault(given.GetFault(), r)
	}
	return f
}

func completeTarget(t *pb.Target) error {
	if len(t.GetPaths()) == 0 {
		t.Paths = []string{t.GetDirectory()}
	}
	if len(t.GetPaths()) > maxPaths {
		return apierr.Invalid("a run freezes at most %d paths; name a directory that holds them", maxPaths)
	}
	for _, p := range append([]string{t.GetDirectory(), cmp.Or(t.GetRoot(), t.GetDirectory())}, t.GetPaths()...) {
		if !path.IsAbs(p) && !filepath.IsAbs(p) {
			return apierr.Invalid("the target's directory and paths must be absolute, and %q is not", p)
		}
	}
	return nil
}

// Lifetime is the longest that a run can take. Its freeze expires then, even if
// recovery is never heard from again.
func Lifetime(r *pb.Run) time.Duration {
	p := r.GetPolicy()
	gate := commands.Timeout(r.GetTarget().GetGate().GetTimeout())
	work := fixpolicy.Timeout(p.GetFixer()) + fixpolicy.Timeout(p.GetReviewer())
	if keepGoing := p.GetKeepGoing(); keepGoing != nil {
		// An hour is over the longest pause between tries, and the fixer and the reviewer may each meet a limit.
		tries := time.Duration(keepGoing.GetRetries()+2) * time.Duration(len(keepGoing.GetFallbacks())+1)
		work = tries*(work+time.Hour) + 2*keepGoing.GetMaxWait().AsDuration()
	}
	attempt := work + 2*gate + p.GetConfirmTimeout().AsDuration()
	return time.Hour + gate + time.Duration(p.GetMaxAttempts())*attempt
}
