package saga

import (
	"time"

	"github.com/recoup/recoup/internal/server/metrics"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// clock adds up the work of a phase's steps, and reports it when the run moves on.
type clock struct {
	phase pb.Phase
	spent time.Duration
}

func (c *clock) add(phase pb.Phase, began time.Time) {
	if phase != c.phase {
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
