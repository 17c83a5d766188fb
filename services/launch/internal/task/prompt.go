package task

import (
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// TurnsToSend returns the turns whose prompts the agent is to be sent: any that it never got, and the current one.
func TurnsToSend(t *pb.Task) []int64 {
	return append(slices.Clone(t.GetUnsentTurns()), t.GetCurrentTurn())
}

// PromptText returns what to tell the agent, given the events that began TurnsToSend.
// It is empty for a retry of the gate, and for a fix of red checks.
func PromptText(t *pb.Task, openings []*pb.TaskEvent) string {
	var texts []string
	for _, opening := range openings {
		if opening.GetPrompt() != "" {
			texts = append(texts, opening.GetPrompt())
		} else if opening.GetAction().GetStage() == pb.Stage_STAGE_TURN {
			texts = append(texts, agents.GoOn)
		}
	}
	if len(texts) == 0 && t.GetTurnWasCutOff() {
		texts = append(texts, agents.GoOn)
	}
	// This comes last, since an agent knows a slash command only at the start of a prompt.
	if len(texts) > 0 && len(t.GetRewinds()) > 0 {
		texts = append(texts, rewindNotice(t.GetRewinds()))
	}
	if len(texts) > 0 && len(t.GetBaseMoves()) > 0 {
		const notice = "Note from Recoup: since your last turn, the base has moved. Read a file again before you rely on it.\n"
		texts = append(texts, notice+strings.Join(t.GetBaseMoves(), "\n"))
	}
	return strings.Join(slices.Compact(texts), "\n\n")
}

// keepIfUnsent keeps the prompt of a turn that failed before the agent took it in, for the next turn.
func (tx Tx) keepIfUnsent(turn int64, end Ending) {
	t := tx.Task
	// A fixer's prompt is not the task's.
	if t.GetStage() == pb.Stage_STAGE_TURN && end.Fault.GetPromptUnsent() {
		t.Stage = pb.Stage_STAGE_LAUNCH
	}
	switch {
	case t.GetStage() != pb.Stage_STAGE_LAUNCH:
		tx.forgetUnsent()
	case FindJob(t, turn).GetTurn().GetAutomatic() && len(t.GetUnsentTurns()) > 0 && t.GetPromptInDoubt().GetTurn() != turn:
		// It would only have sent those, and there may be hundreds like it.
	case end.State == Failed && len(t.GetUnsentTurns()) < maxPendingTurns:
		t.UnsentTurns = append(t.UnsentTurns, turn)
	}
}

func (tx Tx) forgetUnsent() {
	tx.Task.UnsentTurns, tx.Task.PromptInDoubt, tx.Task.TurnWasCutOff = nil, nil, false
}

// doubtPrompt amends the loss of a host. If that came before the agent was seen at work,
// the prompt may never have arrived. It is then kept, until the host can be asked.
func (tx JobTx) doubtPrompt(step pb.JobStep, cause error) error {
	isSending := step == StepTurn || step == StepTidy && nextWork(tx.Task, tx.Job) == StepTurn
	if !isSending || tx.Job.GetTurn().GetAgentSeen() {
		return cause
	}
	tx.Task.PromptInDoubt = &pb.PromptInDoubt{Turn: tx.Job.GetId(), Owner: tx.Job.GetHold().GetName()}
	return apierr.Amend(cause, func(f *commonv1.Fault) { f.PromptUnsent = true })
}

// settleDoubt goes by the host's word on which prompt it sent last. A host that is too old
// to say is taken to have sent the one in doubt, since no prompt may be sent twice.
func (tx Tx) settleDoubt(opened *executorv1.OpenedSession) {
	t, doubt := tx.Task, tx.Task.GetPromptInDoubt()
	t.PromptInDoubt = nil
	if doubt == nil || opened.LastPromptOwner != nil && opened.GetLastPromptOwner() != doubt.GetOwner() {
		return
	}
	// The turns before it were sent with it.
	t.UnsentTurns = t.GetUnsentTurns()[slices.Index(t.GetUnsentTurns(), doubt.GetTurn())+1:]
	t.TurnWasCutOff = true
}
