package saga

import (
	"time"

	"github.com/recoup/recoup/internal/server/metrics"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

var phaseOfStep = map[string]pb.Phase{
	"failure_classified": pb.Phase_PHASE_FAILURE_CLASSIFIED,
	"freeze":             pb.Phase_PHASE_FREEZE,
	"snapshot":           pb.Phase_PHASE_SNAPSHOT,
	"recheck":            pb.Phase_PHASE_SNAPSHOT,
	"fix_proposal":       pb.Phase_PHASE_FIX_PROPOSAL,
	"review":             pb.Phase_PHASE_REVIEW,
	"rehearse":           pb.Phase_PHASE_REVIEW,
	"second_review":      pb.Phase_PHASE_REVIEW,
	"confirm":            pb.Phase_PHASE_REVIEW,
	"apply":              pb.Phase_PHASE_APPLY,
	"rerun_gate":         pb.Phase_PHASE_APPLY,
	"rollback":           pb.Phase_PHASE_APPLY,
	"thaw":               pb.Phase_PHASE_THAW,
	"resume":             pb.Phase_PHASE_RESUME,
}

// clock adds up the work of a phase's steps, and reports it when the run moves on.
type clock struct {
	phase pb.Phase
	spent time.Duration
}

func (c *clock) add(step string, began time.Time) {
	if phase := phaseOfStep[step]; phase != c.phase {
		c.report()
		c.phase = phase
	}
	c.spent += time.Since(began)
}

func (c *clock) report() {
	if c.spent > 0 {
		metrics.PhaseTook(c.phase, c.spent)
	}
	c.spent = 0
}
