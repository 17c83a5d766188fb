package view

import (
	"fmt"
	"os"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/usage"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Run says where a run stands and what to type next.
func (v *View) Run(r *recoveryv1.Run) {
	id, state, ending := ids.Short(r.GetAttemptId()), r.GetState(), r.GetEnding()
	switch {
	case !IsOpen(r):
		reason := ending.GetReason()
		if r.GetUndone() {
			reason = "its fix has since been undone"
		}
		v.Checkf(state == recoveryv1.RunState_RUN_STATE_RECOVERED, "Run %s ended as %s: %s", id, enum.Name(state), reason)
		v.tail(ending.GetFault().GetDetails(), 20)
	case r.GetWait() != nil:
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Run %s %s.", id, Waits(r.GetWait())))
	case attention.Offers(r, attention.Confirm):
		until := r.GetConfirmBy().AsTime().Local().Format("Mon 15:04")
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Run %s has a fix that waits for you, until %s.", id, until))
	default:
		v.lines(warn.Render("● "), plain, fmt.Sprintf("Run %s is %s. It will %s.", id, words(enum.Name(state)), r.GetNextAction()))
	}
	if r.GetUsage() != nil {
		v.Table("  ", nil, [][]string{{"Used", usage.Describe(r.GetUsage())}})
	}
	v.warnOfOldServer(r)
	v.next(runSteps(r))
}

// Runs lists runs.
func (v *View) Runs(runs []*recoveryv1.RunSummary) {
	var rows [][]string
	for _, r := range runs {
		rows = append(rows, []string{ids.Short(r.GetAttemptId()), enum.Name(r.GetState()), Age(r.GetCreatedAt()), ids.Short(r.GetTaskId()), r.GetDirectory()})
	}
	v.Table("", []string{"ID", "STATE", "AGE", "TASK", "DIRECTORY"}, rows)
}

func words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// Age says how long ago a time was, in one unit.
func Age(at *timestamppb.Timestamp) string {
	switch d := time.Since(at.AsTime()); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	}
}

// Ledger tells a run's story.
func (v *View) Ledger(r *recoveryv1.Run, events []*recoveryv1.RunEvent) {
	v.NamesPhases = true
	if target := r.GetTarget(); target.GetDirectory() != "" {
		v.Table("", nil, [][]string{{"Directory", target.GetDirectory()}, {"Gate", commands.Redacted(target.GetGate(), os.Environ())}})
		v.tail(RedGate(r).GetOutput(), 20)
	}
	for _, event := range events {
		v.RunEvent(event)
	}
	v.Printf("")
}
