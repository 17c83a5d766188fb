package task

import (
	"maps"
	"strings"

	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// The results of a turn's steps, from its workspace to its gate.

// Materialized records where the task's files are, and any base that has healed.
func (tx JobTx) Materialized(w *materializerv1.Workspace) {
	tx.Job.LastStep = StepMaterialize
	tx.SetWorkspace(w)
}

// SetWorkspace is Materialized for a spare, which has no job.
func (tx Tx) SetWorkspace(w *materializerv1.Workspace) {
	t := tx.Task
	tx.UpdateSources(w.GetSources())
	t.RootPath, t.GitConfig = w.GetRoot(), w.GetGitConfig()
	if t.GetWorkspacePath() == "" {
		t.WorkspacePath, t.GatePath = home(t), home(t)
	}
}

// StartSession records that the launch has come as far as the agent.
func (tx JobTx) StartSession() {
	tx.Task.Session = &pb.TaskSession{Id: tx.Task.GetId(), State: pb.SessionState_SESSION_STATE_STARTING}
}

// SessionOpened records that the agent runs, and so that any failure is past.
func (tx JobTx) SessionOpened(opened *executorv1.OpenedSession) {
	t := tx.Task
	tx.Job.LastStep = StepOpenSession
	t.Session = &pb.TaskSession{Id: t.GetId(), State: pb.SessionState_SESSION_STATE_OPEN, AgentInfo: opened.GetAgentInfo(), Model: opened.GetModel()}
	t.Stage, t.ActiveError, t.DidNothing = pb.Stage_STAGE_TURN, nil, false
	t.LastReply, t.ReplyAsks = "", false
	if !tx.Job.GetTurn().GetNumbered() {
		tx.Job.GetTurn().Numbered = true
		t.TurnNumber++
	}
	tx.settleDoubt(opened)
	tx.Enter(Running)
}

// SessionSkipped records that the turn is a retry of the gate, which needs no agent.
func (tx JobTx) SessionSkipped() {
	tx.Job.LastStep = StepOpenSession
	tx.endConversation()
}

func (tx JobTx) observeTurn(activities []*commonv1.Activity) {
	tx.Observe(activities)
	for _, a := range activities {
		// Notes and heals are Recoup's own, and can come before the prompt is sent.
		isAgents := a.GetMessage() != "" || a.GetThought() != "" || a.GetToolCall() != nil || a.GetQuestion() != nil || a.GetPlan() != nil
		if isAgents && tx.Task.GetStage() == pb.Stage_STAGE_TURN {
			tx.Job.GetTurn().AgentSeen = true
			tx.Task.Rewinds, tx.Task.BaseMoves = nil, nil
			tx.stint()
		}
		if a.GetToolCall().GetStatus() == commonv1.ToolStatus_TOOL_STATUS_COMPLETED {
			tx.Job.GetTurn().ToolSucceeded = true
		}
		if used := a.GetUsage(); used != nil {
			tx.addAgentUsage(used)
		}
		if discard := a.GetDiscard(); discard != nil {
			tx.Task.Discard = discard
		}
	}
}

// TurnEnded records that the agent has ended its turn by itself.
func (tx JobTx) TurnEnded(result *executorv1.TurnResult) {
	tx.Job.LastStep = StepTurn
	tx.Task.DidNothing, tx.Task.LastReply = result.GetDidNothing(), result.GetLastReply()
	tx.answerReview(result.GetLastReply())
	tx.Task.ReplyAsks = endsOnQuestion(result.GetLastReply())
	tx.Task.Rewinds, tx.Task.BaseMoves = nil, nil
	tx.endConversation()
}

// endsOnQuestion looks past the signs of Markdown that may close a sentence.
func endsOnQuestion(reply string) bool {
	reply = strings.TrimRight(reply, " \n*_)\"")
	return strings.HasSuffix(reply, "?") || strings.HasSuffix(reply, "？")
}

func (tx JobTx) endConversation() {
	t := tx.Task
	t.Stage, t.ActiveError = pb.Stage_STAGE_GATE, nil
	tx.recordHeal()
	if t.GetSession() != nil {
		t.Session.State = pb.SessionState_SESSION_STATE_OPEN
	}
}

// Inspected records what the turn has made of its repositories. It fails if one is amid
// a merge or the like, or cannot be read, and a retry then looks again.
func (tx JobTx) Inspected(states []*materializerv1.SourceState) {
	if err := checkWhole(states); err != nil {
		tx.end(err)
		return
	}
	tx.Job.LastStep = StepInspect
	tx.Task.CheckedTrees = treesOf(states)
	tx.followBranches(states)
	if tx.Task.GetSpec().GetGate() != nil {
		tx.Enter(Checking)
	}
}

// Checked records how the gate ended.
func (tx JobTx) Checked(result *commonv1.CommandResult) {
	tx.Job.LastStep = StepGate
	tx.Task.GateResult = result
	tx.Append(&pb.TaskEvent{Kind: &pb.TaskEvent_GateResult{GateResult: result}})
	tx.Task.PassedTrees = nil
	if commands.Passed(result) {
		tx.Task.PassedTrees = maps.Clone(tx.Task.GetCheckedTrees())
	}
	if SyncOf(tx.Job) != nil {
		tx.reach(StepGate)
	}
}
