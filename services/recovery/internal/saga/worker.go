package saga

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/clip"
	"github.com/recoup/recoup/internal/commands"
	"github.com/recoup/recoup/internal/fixpolicy"
	"github.com/recoup/recoup/internal/hostclient"
	"github.com/recoup/recoup/internal/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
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

// employ has a fixer or reviewer work in the attempt's scratch copy.
func (s *step) employ(ctx context.Context, w *pb.Worker, write func(r *pb.Run, changes []byte) string) (report, error) {
	scratch, err := s.scratch(ctx)
	if err != nil {
		return report{}, err
	}
	changes, err := s.changesSoFar(ctx)
	if err != nil {
		return report{}, err
	}
	op, record, err := s.operation(ctx, "work")
	if err != nil {
		return report{}, err
	}
	target, brief := s.run.GetTarget(), write(s.run, changes)

	if command := w.GetCommand(); command != nil {
		result, err := hostclient.Follow(ctx, s.host.Commands.RunCommand,
			&executorv1.RunCommandRequest{Operation: op, Command: command, Directory: target.GetDirectory(), Scratch: scratch, Brief: brief}, record)
		if err == nil && !commands.Passed(result) && result.GetStatus() != commonv1.CommandStatus_COMMAND_STATUS_FAILED {
			err = &workerFailure{commands.Ending(result)}
		}
		return report{string(result.GetOutput()), result.GetExitCode()}, err
	}

	result, err := hostclient.Follow(ctx, s.host.Sessions.RunTurn, &executorv1.RunTurnRequest{
		Operation: op, Prompt: brief, Timeout: durationpb.New(fixpolicy.Timeout(w)),
		Session: &executorv1.Session{
			Id: s.id(), Agent: w.GetAgent().GetAgent(), Permissions: w.GetAgent().GetPermissions(),
			Directory: target.GetDirectory(), Scratch: scratch, Gate: target.GetGate(), Unattended: true,
		},
	}, record)
	if err != nil {
		fault := apierr.FaultOf(err)
		if fault.GetCategory() != apierr.TurnFailed && fault.GetCategory() != apierr.TurnInterrupted {
			return report{}, err
		}
		err = &workerFailure{"broke off (" + fault.GetMessage() + ")"}
	}
	// What the agent left running must not go on writing to the copy.
	if err := s.closeSession(ctx); err != nil {
		return report{}, err
	}
	return report{reply: result.GetReply()}, err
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
		if rpc.Transient(err) || apierr.Is(err, apierr.EnvironmentMissing) {
			return nil, err
		}
		_, _ = diff.Write(resp.GetDiff())
	}
	return diff.Bytes(), nil
}
