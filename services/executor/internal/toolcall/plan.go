package toolcall

import (
	"github.com/coder/acp-go-sdk"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/redact"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const maxSteps = 100

// Plan returns an agent's list of things to do, as it may be stored.
func Plan(entries []acp.PlanEntry, r *redact.Redactor) *commonv1.Plan {
	plan := new(commonv1.Plan)
	for _, entry := range entries[:min(len(entries), maxSteps)] {
		status, _ := enum.Parse[commonv1.ToolStatus](string(entry.Status))
		plan.Steps = append(plan.Steps, &commonv1.PlanStep{Text: clip.Head(r.String(entry.Content), 1<<10), Status: status})
	}
	return plan
}
