package run

import (
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func (tx *Tx) progress() *pb.RunProgress {
	if tx.Run.GetProgress() == nil {
		tx.Run.Progress = new(pb.RunProgress)
	}
	return tx.Run.GetProgress()
}

// noteProgress keeps on the run what Next must know of a transition, since Next does not read the ledger.
func (tx *Tx) noteProgress(t pb.Transition) {
	switch p := tx.progress(); t {
	case pb.Transition_TRANSITION_CLASSIFIED:
		p.Classified = true
	case pb.Transition_TRANSITION_ATTEMPT_STARTED:
		p.Reviews, p.Applied, p.RolledBack = 0, false, false
	case pb.Transition_TRANSITION_PROPOSED:
		p.ProposedInTry = p.GetWorkerTries()
	case pb.Transition_TRANSITION_REVIEWED:
		p.Reviews++
	case pb.Transition_TRANSITION_APPLIED:
		p.Applied = true
	case pb.Transition_TRANSITION_ROLLED_BACK:
		p.RolledBack = true
	case pb.Transition_TRANSITION_THAWED:
		p.Thawed = true
	}
}

// Upgrade gives a run that version 1 stored the progress that its ledger tells of.
func (tx *Tx) Upgrade(ledger []pb.Transition) {
	tx.Run.Progress = new(pb.RunProgress)
	for _, t := range ledger {
		tx.noteProgress(t)
	}
	// That wait had no stored end. The step that needs the variables begins it again.
	tx.Run.WaitingForEnvironment = false
}
