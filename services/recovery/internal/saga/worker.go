package saga

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/usage"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/brief"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

// report is what a fixer or reviewer left when it ended by itself.
type report struct {
	reply    string
	exitCode int32
}

// workerFailure is a fixer or reviewer that broke off, as another try might not.
type workerFailure struct {
	// how follows the worker's name in a sentence.
	how string
}

func (f *workerFailure) Error() string { return f.how }

// role is what a worker is there for: to fix, or to review.
type role struct {
	worker func(*pb.Run) *pb.Worker
	brief  func(r *pb.Run, changes []byte) string
	edits  bool
}

var (
	fixer    = role{run.Fixer, brief.ForFixer, true}
	reviewer = role{run.Reviewer, brief.ForReviewer, false}
)

// assignment is what any kind of worker is given.
type assignment struct {
	op      *hostv1.Operation
	record  func(context.Context, *hostv1.Progress) error
	scratch *executorv1.Scratch
	brief   string
	edits   bool
	// budget is zero for no limit.
	budget float64
}

// maxStarts ends the attempt of a fixer that itself brings its host down.
const maxStarts = 3

// errTriesAgain ends a step whose worker has failed, and which the run now calls for again.
var errTriesAgain = errors.New("the worker is to be tried again")

// runWorker has the fixer or the reviewer work in the attempt's scratch copy. A fixer that its
// host cut off begins again in a new copy: in the old one it would make its changes twice.
func (s *step) runWorker(ctx context.Context, as role) (report, error) {
	// The starts of each try have numbers of their own, and with them their own operations.
	first := 1 + maxStarts*int(s.run.GetProgress().GetWorkerTries())
	for start := first; ; start++ {
		done, err := s.startWorker(ctx, as, start)
		if !apierr.Is(err, apierr.Faulted) {
			return done, err
		}
		if apierr.FaultOf(err).GetCategory() != apierr.TurnInterrupted || !as.edits || start == first+maxStarts-1 {
			return done, s.workerFailed(ctx, apierr.FaultOf(err))
		}
	}
}

func (s *step) workerFailed(ctx context.Context, fault *commonv1.Fault) error {
	if s.run.GetPolicy().GetKeepGoing() != nil {
		if err := s.change(ctx, func(tx *run.Tx) { fault = tx.WorkerFailed(s.name, fault, time.Now()) }); err != nil {
			return err
		}
	}
	switch {
	case fault == nil:
		return errTriesAgain
	case run.BrokeOff(fault):
		return &workerFailure{"broke off (" + fault.GetMessage() + ")"}
	}
	return apierr.FromFault(fault)
}

func (s *step) startWorker(ctx context.Context, as role, start int) (done report, err error) {
	a := assignment{edits: as.edits}
	if as.worker(s.run).GetCommand() == nil {
		if a.budget, err = usage.Left(s.run.GetPolicy().GetBudgetUsd(), s.run.GetUsage()); err != nil {
			return done, err
		}
	}
	copyNumber := start
	if !as.edits {
		copyNumber = 1 + maxStarts*int(s.run.GetProgress().GetProposedInTry()) // A new copy would lack the fix.
	}
	// Both only read the workspace, and each takes long in a large one.
	var changes []byte
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		a.scratch, err = s.scratch(bothCtx, copyNumber)
		return err
	})
	both.Go(func() (err error) {
		changes, err = s.changesSoFar(bothCtx)
		return err
	})
	if err := both.Wait(); err != nil {
		return done, err
	}
	a.brief = as.brief(s.run, changes)
	if a.op, a.record, err = s.operation(ctx, fmt.Sprint("work", start)); err != nil {
		return done, err
	}

	switch kind := as.worker(s.run).GetKind().(type) {
	case *pb.Worker_Command:
		return s.runCommand(ctx, a, kind.Command)
	case *pb.Worker_Agent:
		return s.runAgent(ctx, a, kind.Agent)
	case *pb.Worker_Llm:
		if !as.edits {
			a.scratch = nil
		}
		return s.askModel(ctx, a, kind.Llm)
	}
	return done, apierr.Invalid("the run has a kind of fixer or reviewer that this recoup lacks; upgrade it")
}

func (s *step) runCommand(ctx context.Context, a assignment, command *commonv1.Command) (report, error) {
	result, err := hostclient.Follow(ctx, s.host.Commands.RunCommand, &executorv1.RunCommandRequest{
		Operation: a.op, Command: command, Directory: s.run.GetTarget().GetDirectory(), Scratch: a.scratch, Brief: a.brief, AtMostOnce: a.edits,
	}, a.record)
	if err == nil && !commands.Passed(result) && result.GetStatus() != commonv1.CommandStatus_COMMAND_STATUS_FAILED {
		err = &workerFailure{commands.Ending(result)}
	}
	return report{string(result.GetOutput()), result.GetExitCode()}, err
}

func (s *step) runAgent(ctx context.Context, a assignment, w *pb.AgentWorker) (report, error) {
	target := s.run.GetTarget()
	result, err := hostclient.Follow(ctx, s.host.Sessions.RunTurn, &executorv1.RunTurnRequest{
		Operation: a.op, Prompt: a.brief, Timeout: durationpb.New(commands.Timeout(w.GetTimeout())),
		HeedKnownLimit: run.HeedsKnownLimit(s.run), BudgetUsd: a.budget,
		Session: &executorv1.Session{
			Id: s.id(), Agent: w.GetAgent(), Permissions: w.GetPermissions(),
			Directory: target.GetDirectory(), Scratch: a.scratch, Gate: target.GetGate(), Unattended: true,
		},
	}, a.record)
	if err != nil && !apierr.Is(err, apierr.Faulted) {
		return report{}, err // The turn may still be going on.
	}
	// What the agent left running must not go on writing to the copy.
	return report{reply: result.GetReply()}, cmp.Or(s.closeSession(ctx), err)
}

func (s *step) askModel(ctx context.Context, a assignment, w *pb.ModelWorker) (report, error) {
	reply, err := hostclient.Follow(ctx, s.host.Commands.AskModel, &executorv1.AskModelRequest{
		Operation: a.op, Model: w.GetModel(), Brief: a.brief, Scratch: a.scratch, Directory: s.run.GetTarget().GetDirectory(), Timeout: w.GetTimeout(),
	}, a.record)
	return report{reply: reply.GetText()}, err
}

// closeSession forgets too, so that each worker begins with a new conversation.
func (s *step) closeSession(ctx context.Context) error {
	_, err := s.host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: s.id(), Forget: true})
	return err
}

// changesSoFar returns the redacted diff of the work that broke the gate. It is
// context, so a directory that git cannot compare simply has none.
func (s *step) changesSoFar(ctx context.Context) ([]byte, error) {
	target := s.run.GetTarget()
	diff := clip.NewBuffer(48<<10, 16<<10)
	for resp, err := range rpc.Messages(s.host.Workspace.ReadChanges(ctx, &executorv1.ReadChangesRequest{
		Directory: target.GetDirectory(), BaseCommit: target.GetBaseCommit(), EnvironmentId: target.GetEnvironmentId(),
	})) {
		if rpc.Transient(err) {
			return nil, err
		}
		_, _ = diff.Write(resp.GetDiff())
	}
	return diff.Bytes(), nil
}
