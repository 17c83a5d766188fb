package view

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/recoup/recoup/internal/model/agents"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// SpareFacts returns a row for each spare.
func SpareFacts(spares []*launchv1.Spare) (facts [][]string) {
	for _, s := range spares {
		agent := agents.Title(&commonv1.Agent{Name: s.GetAgent()})
		facts = append(facts, []string{"Spare", fmt.Sprintf("%s in %s: %s", agent, s.GetRepository(), spareStanding(s))})
	}
	return facts
}

func spareStanding(s *launchv1.Spare) string {
	switch s.GetState() {
	case launchv1.SpareState_SPARE_STATE_PREPARING:
		return "being made"
	case launchv1.SpareState_SPARE_STATE_FAILED:
		return "failed: " + s.GetFailure()
	}
	standing := "ready until " + s.GetExpiresAt().AsTime().Local().Format("15:04")
	if s.GetMemoryBytes() > 0 {
		standing += ", " + humanize.IBytes(uint64(s.GetMemoryBytes()))
	}
	return standing
}
