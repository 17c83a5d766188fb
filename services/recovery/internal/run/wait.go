package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/keepgoing"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// How a run that keeps going gets past the crashes and limits of its fixer or its
// reviewer. None of those tries spends an attempt.

// Fixer returns the worker whose turn it is to fix.
func Fixer(r *pb.Run) *pb.Worker {
	first := r.GetPolicy().GetFixer()
	fallback := keepgoing.Fallback(r.GetPolicy().GetKeepGoing(), r.GetProgress().GetTries())
	if fallback == nil {
		return first
	}
	return &pb.Worker{Kind: &pb.Worker_Agent{Agent: &pb.AgentWorker{
		Agent:       fallback,
		Permissions: first.GetAgent().GetPermissions(),
		Timeout:     cmp.Or(first.GetAgent().GetTimeout(), first.GetLlm().GetTimeout()),
	}}}
}

// Reviewer returns the worker who gives the second opinion, or nil.
func Reviewer(r *pb.Run) *pb.Worker { return r.GetPolicy().GetReviewer() }

// HeedsKnownLimit reports whether a worker is to wait for a limit that other work has met.
func HeedsKnownLimit(r *pb.Run) bool {
	return r.GetPolicy().GetKeepGoing() != nil && !r.GetProgress().GetHurried()
}

var providerOutages = []commonv1.FailureCategory{apierr.AgentRateLimited, apierr.AgentNoCredit, apierr.AgentOverloaded, apierr.ConnectionLost}

// failuresOfOneTry need not happen again in a new conversation.
var failuresOfOneTry = []commonv1.FailureCategory{
	apierr.TurnInterrupted, apierr.TurnFailed, apierr.ContextFull, apierr.ReplyCutOff, apierr.ReplyBlocked,
}

// BrokeOff reports whether a worker's fault is a setback for one attempt. Any other,
// such as a login or a usage limit, would meet the next attempt too.
func BrokeOff(fault *commonv1.Fault) bool {
	return slices.Contains(failuresOfOneTry, fault.GetCategory())
}

// isNoResult reports whether a fault says nothing of how well the worker does.
func isNoResult(worker *pb.Worker, fault *commonv1.Fault) bool {
	switch fault.GetCategory() {
	case apierr.TurnFailed, apierr.TurnInterrupted:
		return worker.GetAgent() != nil && !fault.GetTimedOut()
	case apierr.ContextFull, apierr.ReplyCutOff, apierr.HostUnreachable:
		return false
	}
	return worker.GetCommand() == nil
}

// WorkerFailed has the run try again, wait or fail over, if its policy allows. If not, it
// returns the fault, with why nothing more was tried.
func (tx *Tx) WorkerFailed(step Step, fault *commonv1.Fault, now time.Time) *commonv1.Fault {
	r := tx.Run
	first, worker, policy := r.GetPolicy().GetFixer(), Fixer(r), r.GetPolicy().GetKeepGoing()
	if step == StepSecondReview && policy != nil {
		// An agent that may have written the fix is no second opinion, so nobody stands in for a reviewer.
		first, worker = Reviewer(r), Reviewer(r)
		policy = &commonv1.KeepGoing{Retries: policy.Retries, MaxWait: policy.GetMaxWait()}
	}
	if policy == nil || r.GetEnding() != nil || !isNoResult(worker, fault) {
		return fault
	}
	p := tx.progress()
	p.Tries = cmp.Or(p.GetTries(), new(commonv1.Tries))
	fault.MadeProgress = false // Each try begins in a new copy.
	d := keepgoing.Decide(keepgoing.Situation{Policy: policy, First: title(first), Tries: p.GetTries(), Fault: fault, Now: now, Seed: r.GetAttemptId()})
	if !d.GoesOn {
		return d.Fault
	}
	p.WorkerTries++
	p.Heal, p.Hurried, r.Wait = d.Heal, false, d.Wait
	note := "Failed (" + enum.Name(fault.GetCategory()) + "): " + fault.GetMessage() + "\n" + d.Note
	if d.Wait != nil {
		note += " The run " + keepgoing.Describe(d.Wait, now) + "."
	}
	tx.Note(note)
	return nil
}

func title(w *pb.Worker) string {
	if agent := w.GetAgent(); agent != nil {
		return agents.Title(agent.GetAgent())
	}
	return w.GetLlm().GetModel().GetModel()
}

// Wake ends the wait.
func (tx *Tx) Wake() { tx.Run.Wait = nil }

// TryNow cuts the wait short.
func (tx *Tx) TryNow() {
	if tx.Run.GetWait() == nil {
		tx.refuse(apierr.WrongState, "is %s, and does not wait for its fixer or reviewer", enum.Name(tx.Run.GetState()))
		return
	}
	tx.Wake()
	tx.progress().Hurried = true
	tx.Note("Trying now, as you asked.")
}

// WorkerEnded records that a worker has had its try, and any heal that this took.
func (tx *Tx) WorkerEnded(succeeded bool) {
	p := tx.progress()
	if succeeded && p.GetHeal() != nil {
		tx.Activities = append(tx.Activities, &commonv1.Activity{Kind: &commonv1.Activity_Heal{Heal: p.GetHeal()}})
	}
	p.Tries, p.Heal, p.Hurried = nil, nil, false
}
