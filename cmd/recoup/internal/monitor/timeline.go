package monitor

import (
	"cmp"
	"time"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// progress is how far a phase has come, and a class in the style sheet.
type progress string

const (
	ahead   progress = "ahead"
	current progress = "current"
	passed  progress = "passed"
	stopped progress = "stopped"
	skipped progress = "skipped"
)

type phase struct {
	Name     string
	Progress progress
	// Took is over all attempts. Waited, for a person, is no part of it.
	Took, Waited time.Duration
}

var phaseNames = [...]string{
	recoveryv1.Phase_PHASE_FAILURE_CLASSIFIED: "Classify",
	recoveryv1.Phase_PHASE_FREEZE:             "Freeze",
	recoveryv1.Phase_PHASE_SNAPSHOT:           "Snapshot",
	recoveryv1.Phase_PHASE_FIX_PROPOSAL:       "Propose",
	recoveryv1.Phase_PHASE_REVIEW:             "Review",
	recoveryv1.Phase_PHASE_APPLY:              "Apply",
	recoveryv1.Phase_PHASE_THAW:               "Thaw",
	recoveryv1.Phase_PHASE_RESUME:             "Resume",
}

var phaseOfState = map[recoveryv1.RunState]recoveryv1.Phase{
	recoveryv1.RunState_RUN_STATE_PROPOSING:              recoveryv1.Phase_PHASE_FIX_PROPOSAL,
	recoveryv1.RunState_RUN_STATE_REVIEWING:              recoveryv1.Phase_PHASE_REVIEW,
	recoveryv1.RunState_RUN_STATE_AWAITING_HUMAN_CONFIRM: recoveryv1.Phase_PHASE_REVIEW,
	recoveryv1.RunState_RUN_STATE_APPLYING:               recoveryv1.Phase_PHASE_APPLY,
	recoveryv1.RunState_RUN_STATE_RE_RUNNING_GATE:        recoveryv1.Phase_PHASE_APPLY,
}

// timeline gives the time before each entry to the phase that the entry ends.
func timeline(r *recoveryv1.Run, ledger []*recoveryv1.RunEvent) []phase {
	phases := make([]phase, len(phaseNames))
	since, state := r.GetCreatedAt().AsTime(), recoveryv1.RunState_RUN_STATE_CREATED
	// reached is the latest phase of the work itself, before the thaw.
	var reached recoveryv1.Phase
	for _, event := range ledger {
		e := event.GetEntry()
		if e.GetTransition() == recoveryv1.Transition_TRANSITION_UNDONE {
			continue
		}
		in, spent := cmp.Or(e.GetPhase(), phaseOfState[state], reached), max(event.GetOccurredAt().AsTime().Sub(since), 0)
		if phases[in].Progress = passed; state == recoveryv1.RunState_RUN_STATE_AWAITING_HUMAN_CONFIRM && in == recoveryv1.Phase_PHASE_REVIEW {
			phases[in].Waited += spent
		} else {
			phases[in].Took += spent
		}
		if since, state = event.GetOccurredAt().AsTime(), e.GetState(); in < recoveryv1.Phase_PHASE_THAW {
			reached = in
		}
	}
	rest := skipped
	if view.IsOpen(r) {
		rest = ahead
		now := cmp.Or(phaseOfState[r.GetState()], min(reached+1, recoveryv1.Phase_PHASE_SNAPSHOT))
		if r.GetEnding() != nil {
			now = recoveryv1.Phase_PHASE_THAW
		}
		// An earlier attempt may have come further.
		for later := now + 1; later < recoveryv1.Phase_PHASE_THAW; later++ {
			phases[later].Progress = ahead
		}
		phases[now].Progress = current
	} else if r.GetState() != recoveryv1.RunState_RUN_STATE_RECOVERED {
		phases[reached].Progress = stopped
	}
	for i := range phases {
		phases[i].Name, phases[i].Progress = phaseNames[i], cmp.Or(phases[i].Progress, rest)
	}
	return phases[1:]
}
