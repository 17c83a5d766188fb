package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/recoup/recoup/internal/base/enum"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Without Verbose, a tool call shows this much of its result.
const (
	briefOutput = 4
	briefDiff   = 8
)

// openCall is a tool call that has not ended.
type openCall struct {
	call  *commonv1.ToolCall
	began time.Time
	// announced means that a line says it has begun, and diffShown that a question has shown its diff.
	announced, diffShown bool
}

func (v *View) openCall(id string) *openCall {
	if i := slices.IndexFunc(v.calls, func(c *openCall) bool { return c.call.GetId() == id }); i >= 0 {
		return v.calls[i]
	}
	return nil
}

func (v *View) toolCall(call *commonv1.ToolCall) {
	v.EndLine()
	if earlier := v.openCall(call.GetId()); earlier != nil && call.GetIsNew() {
		v.announceCalls(func(c *openCall) bool { return c == earlier })
		v.calls = slices.DeleteFunc(v.calls, func(c *openCall) bool { return c == earlier })
	}
	open := v.openCall(call.GetId())
	if call.GetStatus() >= commonv1.ToolStatus_TOOL_STATUS_COMPLETED {
		v.calls = slices.DeleteFunc(v.calls, func(c *openCall) bool { return c == open })
		v.toolResult(call, open != nil && open.diffShown)
		return
	}
	if open == nil {
		open = &openCall{began: time.Now()}
		v.calls = append(v.calls, open)
	}
	open.announced = open.announced && v.title(open.call) == v.title(call)
	open.call = call
}

// announceCalls writes a line for those of the open calls that are due one.
func (v *View) announceCalls(isDue func(*openCall) bool) {
	for _, c := range v.calls {
		if !c.announced && isDue(c) {
			c.announced = true
			v.verbatim(accent.Render("  • "), plain, v.fitTitle(c.call, ""))
		}
	}
	// Some agents never say that a call has ended. Once they have gone on, it is not shown as running.
	if v.IsScreen() {
		v.calls = slices.DeleteFunc(v.calls, func(c *openCall) bool { return c.announced })
	}
}

// title has the command too if the agent's own title, such as "Shell", does not tell it.
func (v *View) title(call *commonv1.ToolCall) string {
	title, command := cmp.Or(call.GetTitle(), enum.Name(call.GetKind())), call.GetCommand()
	if first, _, _ := strings.Cut(command, "\n"); !strings.Contains(command, title) && !strings.Contains(title, first) {
		title += ": " + command
	}
	title = Relative(title, v.Workspace)
	if v.Verbose {
		return Reveal(title)
	}
	return oneLine(title)
}

func (v *View) fitTitle(call *commonv1.ToolCall, suffix string) string {
	if v.Verbose || !v.IsScreen() {
		return v.title(call) + suffix
	}
	return shorten(v.title(call), v.width()-len(suffix)-7) + suffix
}

func shorten(text string, width int) string { return ansi.Truncate(text, max(width, 1), "…") }

func (v *View) toolResult(call *commonv1.ToolCall, diffShown bool) {
	failed := call.GetStatus() == commonv1.ToolStatus_TOOL_STATUS_FAILED
	changed := changedLines(call.GetDiff())
	mark, result := good.Render("  ✓ "), ""
	switch {
	case call.ExitCode != nil:
		result = fmt.Sprintf(" (exit %d)", call.GetExitCode())
	case failed:
		result = " (failed)"
	case len(changed) > 0:
		removed := len(slices.DeleteFunc(slices.Clone(changed), func(line string) bool { return line[0] == '+' }))
		result = fmt.Sprintf(" (+%d -%d)", len(changed)-removed, removed)
	}
	if failed || call.GetExitCode() != 0 {
		mark = bad.Render("  ✗ ")
	}
	v.whole(mark, v.fitTitle(call, result))

	switch {
	case failed, diffShown:
	case v.Verbose:
		v.toolDiff(call.GetDiff())
	default:
		for _, line := range changed[:min(len(changed), briefDiff)] {
			v.Diff("    ", []byte(v.fit(Reveal(line), 4)))
		}
		v.noteLeftOut(len(changed) - briefDiff)
	}
	if call.GetKind() != commonv1.ToolKind_TOOL_KIND_SWITCH_MODE {
		v.toolOutput(call.GetOutput())
	}
}

// fit shortens a line that has a margin before it, at a terminal.
func (v *View) fit(line string, margin int) string {
	if v.Verbose || !v.IsScreen() {
		return line
	}
	return shorten(strings.ReplaceAll(line, "\t", "    "), v.width()-margin-1)
}

func (v *View) toolOutput(output string) {
	if output = strings.Trim(output, "\r\n"); output == "" {
		return
	}
	lines := strings.Split(output, "\n")
	if !v.Verbose {
		v.noteLeftOut(len(lines) - briefOutput)
		lines = lines[max(0, len(lines)-briefOutput):]
	}
	for _, line := range lines {
		v.verbatim(faint.Render("    │ "), faint, v.fit(Relative(lastRedraw(line), v.Workspace), 6))
	}
}

func (v *View) noteLeftOut(lines int) {
	if lines > 0 {
		v.verbatim("    ", faint, fmt.Sprintf("… %s (--verbose shows all)", counted(lines, "more line")))
	}
}

// DiffLines sorts the lines of a tool's diff. A line of the file may itself begin with "--", so only a pair is a header.
func DiffLines(diff string, file, line func(string)) {
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		name, isHeader := strings.CutPrefix(lines[i], "--- ")
		if isHeader && i+2 < len(lines) && lines[i+1] == "+++ "+name && strings.ContainsAny(lines[i+2][:min(1, len(lines[i+2]))], `@\`) {
			file(name)
			i++
		} else if lines[i] != "" {
			line(lines[i])
		}
	}
}

func changedLines(diff string) (changed []string) {
	DiffLines(diff, func(string) {}, func(line string) {
		if line[0] == '+' || line[0] == '-' {
			changed = append(changed, line)
		}
	})
	return changed
}

// toolDiff shows all of a tool's diff. Its line numbers are left out, since agents often give only an excerpt.
func (v *View) toolDiff(diff string) {
	isFirstHunk := true
	DiffLines(diff, func(name string) {
		v.verbatim("    ", bold, Reveal(Relative(name, v.Workspace)))
		isFirstHunk = true
	}, func(line string) {
		if line[0] != '@' {
			v.Diff("    ", []byte(line+"\n"))
		} else if !isFirstHunk {
			v.verbatim("    ", faint, "⋮")
		}
		isFirstHunk = false
	})
}

// showPlan writes a new list whole, and of the same list only the steps that have moved on.
func (v *View) showPlan(plan *commonv1.Plan) {
	steps, before := plan.GetSteps(), v.plan.GetSteps()
	isSameList := slices.EqualFunc(steps, before, func(a, b *commonv1.PlanStep) bool { return a.GetText() == b.GetText() })
	if !isSameList && len(steps) > 0 {
		v.lines("  ", bold, "Plan")
	}
	for i, step := range steps {
		if isSameList && step.GetStatus() == before[i].GetStatus() {
			continue
		}
		switch step.GetStatus() {
		case commonv1.ToolStatus_TOOL_STATUS_COMPLETED:
			v.lines(good.Render("  [x] "), faint, step.GetText())
		case commonv1.ToolStatus_TOOL_STATUS_IN_PROGRESS:
			v.lines(accent.Render("  [>] "), plain, step.GetText())
		default:
			v.lines("  [ ] ", plain, step.GetText())
		}
	}
	v.plan = plan
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
