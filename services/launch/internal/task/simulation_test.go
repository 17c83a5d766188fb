package task

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/control/plan"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// mishap is what may befall a step. The empty one lets it succeed.
type mishap string

const (
	fails mishap = "fails"
	// crashes means that the step takes effect on the host, and its result is not recorded.
	crashes mishap = "crashes"
	// unanswered means that the step takes effect on the host, which is then lost.
	unanswered  mishap = "unanswered"
	needsEnv    mishap = "needs-env"
	busy        mishap = "busy"
	full        mishap = "full"
	asks        mishap = "asks"
	red         mishap = "red"
	unfixed     mishap = "unfixed"
	lost        mishap = "lost"
	nothingNew  mishap = "nothing-new"
	leavesStage mishap = "leaves-stage"
	remakes     mishap = "remakes"
	discards    mishap = "discards"
	conflicts   mishap = "conflicts"
	// These befall the agent: it dies, or is refused until an hour from now.
	dies    mishap = "dies"
	limited mishap = "limited"
)

var errHostAway = apierr.Fault(apierr.HostUnreachable, nil, "the host does not answer")

// simulation is a task, its history, and a host that does at once whatever a step asks of it.
type simulation struct {
	t       *testing.T
	task    *pb.Task
	events  []*pb.TaskEvent
	notices []*pb.Notice
	now     time.Time

	hostIsAway bool
	leases     map[string]bool
	hasRoot    bool
	// hasCheckpoints outlasts the root, and timesRemade counts how often the worktree was deleted.
	hasCheckpoints bool
	timesRemade    int32
	// sent has what the agent was told, by the owner of the operation.
	sent      map[string]string
	lastOwner string
	// runIsOpen and runIsCancelled are about the latest run.
	runIsOpen, runIsCancelled bool

	// The base's commits are counted. The worktree stands on one, and the latest plan on another.
	baseTip, syncedWith, plannedWith int
	edits                            int
	// greenFiles are those that the gate last passed on.
	greenFiles string

	forge forge
}

func newSimulation(t *testing.T, spec *pb.TaskSpec) *simulation {
	return &simulation{
		t: t, now: time.Unix(1e9, 0), leases: map[string]bool{}, sent: map[string]string{}, forge: forge{state: isOpenState},
		task: &pb.Task{Id: "t", Spec: spec, Sources: []*materializerv1.Source{{Id: "first"}}},
	}
}

// change is a transaction: a refusal changes nothing.
func (s *simulation) change(change func(Tx) error) error {
	tx, events := Tx{Task: proto.CloneOf(s.task)}, s.events
	tx.Append = func(e *pb.TaskEvent) int64 {
		events = append(events, e)
		return int64(len(events))
	}
	if err := change(tx); err != nil {
		return err
	}
	tx.KeepFollowing()
	tx.Retain(s.now)
	tx.KeepLine(s.now)
	if notice := NoticeSince(StandingOf(s.task), tx.Task, s.now.UTC()); notice != nil {
		s.notices = append(s.notices, notice)
	}
	s.task, s.events = tx.Task, events
	return nil
}

func (s *simulation) must(change func(Tx)) {
	_ = s.change(func(tx Tx) error {
		change(tx)
		return nil
	})
}

// request does what a caller asks for.
func (s *simulation) request(words []string) error {
	has := func(word string) bool { return slices.Contains(words[1:], word) }
	submit := func(job *pb.Job) error { return s.change(func(tx Tx) error { return tx.Submit(job, nil) }) }
	switch words[0] {
	case "prompt":
		return s.change(func(tx Tx) error { return tx.Prompt(strings.Join(words[1:], " ")) })
	case "retry":
		return s.change(func(tx Tx) error {
			err := CheckAction(tx.Task, &pb.RecoverTaskRequest{Stamp: tx.Task.GetActiveError().GetStamp(), Action: Retry})
			if err == nil && tx.Task.GetWait() != nil {
				tx.TryNow()
			} else if err == nil {
				tx.Relaunch(Retry, "")
			}
			return err
		})
	case "attach":
		return submit(&pb.Job{Kind: &pb.Job_Attach{Attach: &pb.AttachJob{Wait: has("wait"), Live: has("live")}}})
	case "detach":
		return submit(&pb.Job{Kind: &pb.Job_Detach{Detach: new(pb.DetachJob)}})
	case "commit":
		commit := &pb.PublishJob{Publication: &materializerv1.Publication{CommitMessage: "work"}}
		return submit(&pb.Job{EnvironmentId: "env", Kind: &pb.Job_Publish{Publish: commit}})
	case "rewind":
		return submit(&pb.Job{EnvironmentId: "env", Kind: &pb.Job_Rewind{Rewind: new(pb.RewindJob)}})
	case "rm":
		job := &pb.Job{EnvironmentId: "env", Kind: &pb.Job_Remove{Remove: &pb.RemoveJob{Force: has("force"), Purge: has("purge")}}}
		if has("purge") && s.task.GetRemoved() {
			s.must(func(tx Tx) { tx.Purge(s.now) })
			return nil
		}
		if has("force") && s.hostIsAway {
			return s.change(func(tx Tx) error { return tx.RemoveAtOnce(job) })
		}
		return submit(job)
	case "sync":
		return s.change(func(tx Tx) error { return tx.Sync(new(pb.Sync), "env") })
	case "land":
		return s.change(func(tx Tx) error { return tx.Sync(&pb.Sync{Land: &pb.Land{Remove: has("rm")}}, "env") })
	case "follow":
		push := &pb.PublishJob{Publication: &materializerv1.Publication{Push: true}, UntilMerged: new(pb.UntilMerged)}
		return submit(&pb.Job{EnvironmentId: "env", Kind: &pb.Job_Publish{Publish: push}})
	case "forge":
		for _, what := range words[1:] {
			if !strings.HasPrefix(what, "<") {
				s.forge.tell(what)
			}
		}
	case "base":
		s.baseTip++
	case "stop":
		s.must(Tx.Stop)
	case "deadline":
		s.must(Tx.PassDeadline)
	case "supply":
		s.must(func(tx Tx) { tx.Task.WaitingForEnvironment = false })
	case "host":
		s.hostIsAway = has("away")
	default:
		s.t.Fatalf("there is no command %q", words[0])
	}
	return nil
}

// due returns the jobs that have a driver, and a step to do.
func (s *simulation) due() []*pb.Job {
	return slices.DeleteFunc(Runnable(s.task), func(job *pb.Job) bool { return Next(s.task, job.GetId(), s.now).Kind != plan.Do })
}

var stepsOffHost = []pb.JobStep{StepWake, StepHold, StepFinish, StepStartRecovery, StepFollowRecovery, StepCancelRecovery, StepAwaitLine, StepAwaitTasks}

// take does a job's next step, as the driver would, and returns its error.
func (s *simulation) take(job *pb.Job, m mishap) (err error) {
	step := Next(s.task, job.GetId(), s.now).Step
	var record func(JobTx)
	switch onHost := !slices.Contains(stepsOffHost, step); {
	case onHost && s.hostIsAway:
		err = errHostAway
	case onHost && m == fails:
		err = apierr.Fault(apierr.Generic, nil, "it went wrong")
	case onHost && m == needsEnv:
		err = apierr.New(apierr.EnvironmentMissing, "the variables are gone")
	case s.refusal(job, step) != nil:
		err = s.refusal(job, step)
	case step == StepLand && s.baseTip != s.syncedWith:
		err = apierr.New(apierr.Stale, "the base has moved")
	case step == StepTurn && m == limited:
		err = apierr.FromFault(&commonv1.Fault{Category: apierr.AgentRateLimited, PromptUnsent: true, ResetsAt: timestamppb.New(s.now.Add(time.Hour))})
		delete(s.sent, job.GetHold().GetName())
	default:
		record = s.perform(job, step, m)
		if step == StepTurn && m == dies {
			err = apierr.Fault(apierr.TurnFailed, nil, "it died")
		}
		if onHost && m == unanswered {
			s.hostIsAway, err = true, errHostAway
		}
	}
	if err != nil {
		record = func(tx JobTx) { tx.Fail(step, err, s.now) }
	}
	if m != crashes {
		s.must(func(tx Tx) { record(JobTx{tx, FindJob(tx.Task, job.GetId())}) })
	}
	return err
}

// perform has a step take effect, and returns how to record its result.
func (s *simulation) perform(job *pb.Job, step pb.JobStep, m mishap) func(JobTx) {
	switch step {
	case StepHold:
		return JobTx.Hold
	case StepWake:
		return JobTx.Wake
	case StepLease, StepAwaitLease:
		return s.lease(job, step, m)
	case StepRelease:
		return s.release(job.GetHold(), m)
	case StepTidy:
		return s.release(OwedBefore(s.task, job)[0], m)
	case StepFinish:
		return func(tx JobTx) { tx.Done(false, s.now) }
	case StepPublish:
		return s.publish(job)
	case StepStage:
		added := []*materializerv1.Source{{Id: fmt.Sprint("of-", job.GetId())}}
		if m == nothingNew {
			added = nil
		}
		return func(tx JobTx) { tx.Staged(added) }
	case StepAdopt:
		return func(tx JobTx) { tx.Adopted(true) }
	case StepCheckpoint:
		return func(tx JobTx) {
			if job.GetRemove() != nil && s.hasCheckpoints {
				tx.RestorableUntil(timestamppb.New(s.now.Add(time.Hour)))
			}
			tx.CheckpointTaken()
		}
	case StepRefill:
		return func(tx JobTx) { tx.Refilled(&executorv1.Rewound{Checkpoint: &commonv1.Checkpoint{Id: "2"}}) }
	case StepRewind:
		changes := []*commonv1.WorktreeChanges{{Name: "repo", HeadMoved: true}}
		return func(tx JobTx) { tx.Rewound(&executorv1.Rewound{UndoneTurn: 1, Changes: changes}) }
	case StepCheckRemoval:
		return JobTx.RemovalChecked
	case StepRemove:
		if job.GetDetach() != nil {
			return func(tx JobTx) { tx.Detached(&materializerv1.Source{Id: "other"}) }
		}
		s.hasRoot = false
		return JobTx.Removed
	}
	return s.performOfTurn(job, step, m)
}

func (s *simulation) lease(job *pb.Job, step pb.JobStep, m mishap) func(JobTx) {
	if reason, refused := map[mishap]commonv1.ErrorReason{busy: apierr.WorkspaceBusy, full: apierr.HostFull}[m]; refused && step == StepLease && IsTurn(job) {
		return func(tx JobTx) { tx.WaitForLease(apierr.New(reason, "it is %s", m)) }
	}
	s.leases[job.GetHold().GetName()] = true
	return JobTx.Leased
}

func (s *simulation) release(hold *pb.Hold, m mishap) func(JobTx) {
	delete(s.leases, hold.GetName())
	s.hasRoot = s.hasRoot && !hold.GetRemoveRoot()
	s.hasCheckpoints = s.hasCheckpoints && !hold.GetDropCheckpoints()
	var left error
	if m == leavesStage {
		left = apierr.Fault(apierr.Generic, nil, "a folder is read-only")
	}
	return func(tx JobTx) { tx.Released(hold, left) }
}

func (s *simulation) performOfTurn(job *pb.Job, step pb.JobStep, m mishap) func(JobTx) {
	switch step {
	case StepMaterialize:
		s.must(func(tx Tx) { JobTx{tx, job}.ReachedHost() })
		s.hasRoot = true
		if m == remakes {
			s.timesRemade++
		}
		first := proto.CloneOf(Row(s.task, "first"))
		first.Checkout = &materializerv1.Checkout{TimesRemade: s.timesRemade, BaseBranch: "main", BranchTip: first.GetCheckout().GetBranchTip()}
		return func(tx JobTx) {
			tx.Materialized(&materializerv1.Workspace{Root: "/root", Sources: []*materializerv1.Source{first}})
		}
	case StepOpenSession:
		if s.prompt() == "" {
			return JobTx.SessionSkipped
		}
		return func(tx JobTx) { tx.SessionOpened(&executorv1.OpenedSession{LastPromptOwner: new(s.lastOwner)}) }
	case StepTurn:
		s.lastOwner = job.GetHold().GetName()
		s.sent[s.lastOwner] = s.prompt()
		s.hasCheckpoints = true
		s.edits++
		if m == discards {
			return func(tx JobTx) {
				tx.Report([]*commonv1.Activity{{Kind: &commonv1.Activity_Discard{Discard: &commonv1.Discard{CheckpointId: "2"}}}})
				tx.TurnEnded(nil)
			}
		}
		if m == asks {
			return func(tx JobTx) {
				tx.Report([]*commonv1.Activity{{Kind: &commonv1.Activity_Question{Question: &commonv1.Question{Id: "q"}}}})
			}
		}
		return func(tx JobTx) { tx.TurnEnded(nil) }
	case StepAwaitAnswer:
		return func(tx JobTx) {
			tx.Report([]*commonv1.Activity{{Kind: &commonv1.Activity_Ruling{Ruling: &commonv1.Ruling{QuestionId: "q"}}}})
		}
	case StepInspect:
		return func(tx JobTx) { tx.Inspected(s.states()) }
	case StepGate:
		if m != red {
			s.greenFiles = s.files()
		}
		return func(tx JobTx) { tx.Checked(gateResult(m)) }
	case StepStartRecovery:
		s.runIsOpen, s.runIsCancelled = true, false
		return func(tx JobTx) { tx.RunStarted("run") }
	case StepCancelRecovery:
		s.runIsCancelled = true
		return JobTx.RunCancelled
	case StepFollowRecovery:
		return s.endRun(job, m)
	}
	return s.performOfSync(job, step, m)
}

func (s *simulation) endRun(job *pb.Job, m mishap) func(JobTx) {
	s.runIsOpen = false
	run := &recoveryv1.Run{State: recoveryv1.RunState_RUN_STATE_RECOVERED, Attempts: []*recoveryv1.Attempt{{}}}
	switch {
	case m == lost:
		return JobTx.RunLost
	case s.runIsCancelled:
		run.State = recoveryv1.RunState_RUN_STATE_CANCELLED
	case m == unfixed:
		run.State, run.Ending = recoveryv1.RunState_RUN_STATE_RETRY_FAILED, &recoveryv1.Ending{Reason: "no fix worked"}
	case !IsResolving(job):
		s.edits++
		s.greenFiles = s.files()
	}
	return func(tx JobTx) { tx.RunEnded(run, s.states()...) }
}

func (s *simulation) prompt() string {
	var openings []*pb.TaskEvent
	for _, turn := range TurnsToSend(s.task) {
		openings = append(openings, s.events[turn-1])
	}
	return PromptText(s.task, openings)
}
