// Package fixpolicy checks a recovery policy. Launch shares it with recovery, so
// that a bad policy is refused before the agent's turn and not after it.
package fixpolicy

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/keepgoing"
	"github.com/recoup/recoup/internal/model/models"
	"github.com/recoup/recoup/internal/model/usage"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	defaultAttempts = 3
	maxAttempts     = 32
	maxConfirmWait  = 24 * time.Hour
)

// Complete returns a copy of a policy with its defaults filled in.
func Complete(given *pb.Policy) (*pb.Policy, error) {
	p := new(pb.Policy)
	proto.Merge(p, given)
	p.MaxAttempts = cmp.Or(p.GetMaxAttempts(), defaultAttempts)
	if p.GetMaxAttempts() < 1 || p.GetMaxAttempts() > maxAttempts {
		return nil, apierr.Invalid("the number of attempts must be 1 to %d", maxAttempts)
	}
	wait := cmp.Or(p.GetConfirmTimeout().AsDuration(), maxConfirmWait)
	if wait < 0 || wait > maxConfirmWait {
		return nil, apierr.Invalid("the wait for confirmation must be between 0 and 24h")
	}
	p.ConfirmTimeout = durationpb.New(wait)
	if p.GetProposeOnly() && p.GetSkipRehearsal() {
		return nil, apierr.Invalid("only the rehearsal shows that a fix works when it is not applied; leave the rehearsal on")
	}
	var err error
	if p.KeepGoing, err = keepgoing.Complete(p.GetKeepGoing()); err != nil {
		return nil, err
	}
	if err := usage.CheckBudget(p.GetBudgetUsd()); err != nil {
		return nil, err
	}
	if p.GetReviewer() != nil {
		if err := completeWorker("reviewer", p.GetReviewer()); err != nil {
			return nil, err
		}
	}
	return p, completeWorker("fixer", p.GetFixer())
}

func completeWorker(role string, w *pb.Worker) (err error) {
	switch kind := w.GetKind().(type) {
	case *pb.Worker_Command:
		return commands.Check(role, kind.Command)
	case *pb.Worker_Agent:
		kind.Agent.Agent, err = agents.Resolve(kind.Agent.GetAgent())
		return cmp.Or(err, commands.CheckTimeout(role, kind.Agent.GetTimeout()))
	case *pb.Worker_Llm:
		kind.Llm.Model, err = models.Resolve(kind.Llm.GetModel())
		return cmp.Or(err, commands.CheckTimeout(role, kind.Llm.GetTimeout()))
	}
	return apierr.Invalid("the policy names no %s; give a command, an agent or a model", role)
}

// Timeout returns how long a fixer or reviewer may work.
func Timeout(w *pb.Worker) time.Duration {
	return commands.Timeout(cmp.Or(w.GetCommand().GetTimeout(), w.GetAgent().GetTimeout(), w.GetLlm().GetTimeout()))
}

// Costs reports whether a policy's fixer or reviewer is an agent or a model.
func Costs(p *pb.Policy) bool {
	return p.GetFixer().GetCommand() == nil || p.GetReviewer() != nil && p.GetReviewer().GetCommand() == nil
}

// Trusts reports whether a review leaves nothing that a person must look at.
func Trusts(p *pb.Policy, review *pb.Review) bool {
	return review.GetVerdict() == pb.Verdict_VERDICT_APPROVED || review.GetVerdict() == pb.Verdict_VERDICT_FLAGGED && p.GetAllowTestEdits()
}

// CheckAutoConfirm refuses automatic confirmation where the operator has not allowed it.
func CheckAutoConfirm(p *pb.Policy, allowed bool) error {
	if p.GetAutoConfirm() && !allowed {
		return apierr.New(apierr.Forbidden, "this server applies no fix without a person; leave out --yes, or start it with --allow-auto-confirm")
	}
	return nil
}
