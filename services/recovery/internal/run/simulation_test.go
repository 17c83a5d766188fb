package run

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// mishap is what may befall a step. With none, the gate is red until a fix is in it.
type mishap string

const (
	fails mishap = "fails"
	// crashes means that the step takes effect on the host, and its result is not recorded.
	crashes mishap = "crashes"
	// unanswered means that the step takes effect on the host, which is then lost.
	unanswered mishap = "unanswered"
	needsEnv   mishap = "needs-env"
	green      mishap = "green"
	staysRed   mishap = "red"
	flags      mishap = "flags"
	rejects    mishap = "rejects"
	// These befall a worker that is an agent: it dies, or is refused until an hour from now.
	dies    mishap = "dies"
	limited mishap = "limited"
)

var errHostAway = apierr.Fault(apierr.HostUnreachable, nil, "the host does not answer")

// simulation is a run, its ledger, and a host that does at once whatever a step asks of it.
type simulation struct {
	t      *testing.T
	run    *pb.Run
	ledger []*pb.LedgerEntry
	now    time.Time

	hostIsAway, isFrozen bool
	// inWorkspace has the ids of the patches that are applied.
	inWorkspace map[string]bool
}

func newSimulation(t *testing.T, options []string) *simulation {
	has := func(option string) bool { return slices.Contains(options, option) }
	worker := &pb.Worker{Kind: &pb.Worker_Command{Command: &commonv1.Command{Line: "true"}}}
	req := &pb.StartRunRequest{
		Target: &pb.Target{Directory: "/work", Gate: worker.GetCommand()},
		Policy: &pb.Policy{Fixer: worker, MaxAttempts: 2, AutoConfirm: has("yes"), ProposeOnly: has("propose-only"), SkipRecheck: has("no-recheck")},
	}
	if has("keep-going") {
		worker = &pb.Worker{Kind: &pb.Worker_Agent{Agent: &pb.AgentWorker{Agent: &commonv1.Agent{Name: "claude"}}}}
		req.Policy.Fixer = worker
		req.Policy.KeepGoing = &commonv1.KeepGoing{Fallbacks: []*commonv1.Agent{{Name: "codex"}}}
	}
	if has("reviewer") {
		req.Policy.Reviewer = worker
	}
	if has("secret") {
		req.Failure = &pb.Failure{FailureClass: pb.FailureClass_FAILURE_CLASS_SECRET_RISK}
	}
	now := time.Unix(1e9, 0)
	return &simulation{t: t, now: now, run: testenv.Must(New("r", req, now))(t), inWorkspace: map[string]bool{}}
}

// change is a transaction: a refusal changes nothing.
func (s *simulation) change(change func(*Tx)) error {
	tx := &Tx{Run: proto.CloneOf(s.run)}
	change(tx)
	if tx.Err == nil {
		s.run, s.ledger = tx.Run, append(s.ledger, tx.Entries...)
	}
	return tx.Err
}

// request does what a caller asks for.
func (s *simulation) request(words []string) error {
	proposal := Current(s.run).GetProposal().GetId()
	switch words[0] {
	case "confirm":
		return s.change(func(tx *Tx) { tx.Confirm(proposal, Drift{}) })
	case "reject":
		return s.change(func(tx *Tx) { tx.Reject(proposal, "") })
	case "cancel":
		if s.hostIsAway {
			return s.change(func(tx *Tx) { tx.CancelWithoutHost("it was cancelled") })
		}
		return s.change(func(tx *Tx) { tx.Cancel("it was cancelled") })
	case "supply":
		return s.change(func(tx *Tx) { tx.Run.WaitingForEnvironment = false })
	case "host":
		s.hostIsAway = words[1] == "away"
	case "sleep":
		s.now = s.now.Add(testenv.Must(time.ParseDuration(words[1]))(s.t))
	default:
		s.t.Fatalf("there is no command %q", words[0])
	}
	return nil
}

func (s *simulation) isDue() bool { return Next(s.run, s.now).Kind == plan.Do }

var stepsOffHost = []Step{StepStartAttempt, StepReview, StepSubmit, StepExpire, StepWake, StepResume}

// take does the run's next step, as the driver would, and returns its error.
func (s *simulation) take(m mishap) (err error) {
	step := Next(s.run, s.now).Step
	var record func(*Tx)
	switch onHost := !slices.Contains(stepsOffHost, step) && s.run.GetPolicy() != nil; {
	case onHost && s.hostIsAway:
		err = errHostAway
	case onHost && m == fails:
		err = apierr.Fault(apierr.Generic, nil, "it went wrong")
	case onHost && m == needsEnv && step != StepRollback:
		err = apierr.New(apierr.EnvironmentMissing, "the variables are gone")
	case (step == StepPropose || step == StepSecondReview) && (m == dies || m == limited):
		record = s.workerFails(step, m)
	default:
		record = s.perform(step, m)
		if onHost && m == unanswered {
			s.hostIsAway, err = true, errHostAway
		}
	}
	if err != nil {
		record = func(tx *Tx) { tx.Fail(step, err, s.now) }
	}
	if m != crashes {
		if refusal := s.change(record); refusal != nil {
			s.t.Fatalf("the result of %s was refused: %v", step, refusal)
		}
	}
	return err
}

func (s *simulation) workerFails(step Step, m mishap) func(*Tx) {
	fault := &commonv1.Fault{Category: apierr.TurnFailed, Message: "it died"}
	if m == limited {
		fault = &commonv1.Fault{Category: apierr.AgentRateLimited, Message: "it is limited", ResetsAt: timestamppb.New(s.now.Add(time.Hour))}
	}
	return func(tx *Tx) {
		if left := tx.WorkerFailed(step, fault, s.now); left != nil {
			tx.Fail(step, apierr.FromFault(left), s.now)
		}
	}
}

// perform has a step take effect, and returns how to record its result.
func (s *simulation) perform(step Step, m mishap) func(*Tx) {
	gate := &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_FAILED, ExitCode: 1}
	if hasFix := step == StepRehearse || step == StepRerun; m == green || hasFix && m != staysRed {
		gate = &commonv1.CommandResult{Status: commonv1.CommandStatus_COMMAND_STATUS_PASSED}
	}
	patch := fmt.Sprint("patch-", Current(s.run).GetNumber())
	switch step {
	case StepClassify:
		if s.run.GetBranch() != pb.Branch_BRANCH_UNSPECIFIED {
			gate = nil
		}
		return func(tx *Tx) { tx.Classify(gate) }
	case StepFreeze:
		s.isFrozen = true
		return func(tx *Tx) { tx.Freeze([]string{"/work"}, timestamppb.New(s.now)) }
	case StepSnapshot:
		return func(tx *Tx) { tx.Snapshot("snapshot", 0) }
	case StepRecheck:
		return func(tx *Tx) { tx.Recheck(gate) }
	case StepStartAttempt:
		return (*Tx).StartAttempt
	case StepPropose:
		return func(tx *Tx) {
			tx.WorkerEnded(true)
			tx.Propose(&commonv1.Patch{Id: patch, Digest: patch, Changes: []*commonv1.Change{{}}}, "")
		}
	case StepReview, StepSecondReview:
		verdict := map[mishap]pb.Verdict{flags: pb.Verdict_VERDICT_FLAGGED, rejects: pb.Verdict_VERDICT_REJECTED}[m]
		return func(tx *Tx) { tx.Review(string(step), []*pb.Finding{{Verdict: verdict, Message: "hm"}}) }
	case StepRehearse:
		return func(tx *Tx) { tx.Rehearse(gate) }
	case StepSubmit:
		return func(tx *Tx) { tx.Submit(s.now) }
	case StepWake:
		return (*Tx).Wake
	case StepExpire:
		return func(tx *Tx) { tx.Expire(s.now) }
	case StepApply:
		if !s.isFrozen || !Current(s.run).GetConfirmed() || Current(s.run).GetReview() == nil {
			s.t.Fatalf("a patch was applied with no freeze, review or confirmation: %v", s.run)
		}
		s.inWorkspace[patch] = true
		return (*Tx).Apply
	case StepRerun:
		return func(tx *Tx) { tx.Rerun(gate) }
	case StepRollback, StepLastRollback:
		delete(s.inWorkspace, patch)
		return func(tx *Tx) { tx.RollBack("") }
	case StepThaw:
		s.isFrozen = false
		return (*Tx).Thaw
	case StepResume:
		return (*Tx).End
	}
	s.t.Fatalf("the simulation lacks the step %s", step)
	return nil
}
