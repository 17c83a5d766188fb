package task

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Update changes what a task was started with: at once, or else when the turn under way has ended.
func (tx Tx) Update(req *pb.UpdateTaskRequest) error {
	t := tx.Task
	if err := checkNotRemoved(t); err != nil {
		return err
	}
	names := changedSettings(req)
	if len(names) == 0 {
		return apierr.Invalid("nothing to change was named; give a gate, an agent, a model, a fixer or permissions")
	}
	spec, err := updatedSpec(cmp.Or(t.GetNextSpec(), t.GetSpec()), req)
	if err != nil {
		return err
	}
	t.NextSpec = spec
	tx.Note("Changed for the next turn: " + strings.Join(names, ", ") + ".")
	if isFree(t) {
		tx.takeNextSpec()
	}
	return nil
}

func changedSettings(req *pb.UpdateTaskRequest) (names []string) {
	for name, isGiven := range map[string]bool{
		"the gate":        req.GetGate() != nil,
		"the agent":       req.GetAgent() != nil,
		"the model":       req.Model != nil,
		"the fixer":       req.GetFixer() != nil,
		"the permissions": req.GetPermissionLevel() != commonv1.PermissionLevel_PERMISSION_LEVEL_UNSPECIFIED || len(req.GetAllowedCommands()) > 0 || req.GetDropAllowedCommands(),
	} {
		if isGiven {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func updatedSpec(old *pb.TaskSpec, req *pb.UpdateTaskRequest) (*pb.TaskSpec, error) {
	spec := proto.CloneOf(old)
	if gate := req.GetGate(); gate != nil {
		spec.Gate = nil
		if commands.Line(gate) != "" {
			spec.Gate = &commonv1.Command{Line: gate.GetLine(), Argv: gate.GetArgv(), Timeout: cmp.Or(gate.GetTimeout(), old.GetGate().GetTimeout())}
		}
	}
	if req.GetAgent() != nil {
		spec.Agent = proto.CloneOf(req.GetAgent())
		spec.Agent.StallTimeout = cmp.Or(req.GetAgent().GetStallTimeout(), old.GetAgent().GetStallTimeout())
	}
	if req.Model != nil {
		spec.Agent.Model = req.GetModel()
	}
	if _, isKnown := commonv1.PermissionLevel_name[int32(req.GetPermissionLevel())]; !isKnown {
		return nil, apierr.Invalid("there are no permissions %d; choose edits, all or none", req.GetPermissionLevel())
	}
	kept := old.GetPermissions().GetAllowedCommands()
	if req.GetDropAllowedCommands() {
		kept = nil
	}
	spec.Permissions = &commonv1.Permissions{
		Level:           cmp.Or(req.GetPermissionLevel(), old.GetPermissions().GetLevel()),
		AllowedCommands: slices.Concat(kept, req.GetAllowedCommands()),
	}

	spec.Recovery = cmp.Or(spec.GetRecovery(), new(recoveryv1.Policy))
	switch own := spec.GetRecovery().GetFixer().GetAgent(); {
	case req.GetFixer().GetKind() != nil:
		spec.Recovery.Fixer = req.GetFixer()
	case req.GetFixer() != nil:
		spec.Recovery.Fixer = nil
	case own != nil && proto.Equal(own.GetAgent(), old.GetAgent()):
		own.Agent, own.Permissions = spec.GetAgent(), spec.GetPermissions()
	}
	// A fixer also serves a task with no gate, for conflicts and for a pull request's checks.
	return completeSpec(spec, spec.GetRecovery().GetFixer() != nil)
}

// takeNextSpec lets an update take effect, and forgets what was true only of the old settings.
func (tx Tx) takeNextSpec() {
	t := tx.Task
	old, spec := t.GetSpec(), t.GetNextSpec()
	if spec == nil {
		return
	}
	t.Spec, t.NextSpec = spec, nil
	if commands.Line(spec.GetGate()) != commands.Line(old.GetGate()) {
		t.GateResult, t.PassedTrees, t.RedBaseAccepted = nil, nil, false
		t.LastTurnOfEarlierGate = t.GetCurrentTurn()
	}
	if proto.Equal(spec.GetAgent(), old.GetAgent()) {
		return
	}
	t.Tries = nil
	if failure := t.GetActiveError(); failure.GetCategory() == apierr.ModelUnavailable && !slices.Contains(failure.GetRecoveryActions(), Retry) {
		failure.RecoveryActions = slices.Insert(failure.GetRecoveryActions(), 0, Retry)
	}
}
