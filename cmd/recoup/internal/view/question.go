package view

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/recoup/recoup/cmd/recoup/internal/mdrender"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

var changeOfDirectory = regexp.MustCompile(`(?:^|[\s;&|("'])(?:cd|pushd|-C)(?:[ \t]+["']?([^\s"';&|)]*)|$|[\n;&|)"'])`)

// Relative writes the paths in a text that lie within a directory as seen from there. After a cd
// to anywhere else that would mean other files, so from then on they stay as they are.
func Relative(text, dir string) string {
	if dir == "" || !strings.Contains(text, dir) {
		return text
	}
	end := len(text)
	for _, match := range changeOfDirectory.FindAllStringSubmatchIndex(text, -1) {
		if match[2] < 0 || strings.TrimSuffix(text[match[2]:match[3]], "/") != dir {
			end = match[1]
			break
		}
	}
	within := regexp.MustCompile(`(^|[;&|(\n]\s*)?(^|[\s"'=(;&|])` + regexp.QuoteMeta(dir) + `(/[\w.]|/|$|[\s"';&|)])`)
	return within.ReplaceAllStringFunc(text[:end], func(found string) string {
		before, after, _ := strings.Cut(found, dir)
		// A program keeps its "./", or it would read as one from PATH, and so does a name that would read as an option.
		isProgram := before == "" && strings.Contains(text, " ") || strings.ContainsAny(before, ";&|(\n")
		if len(after) == 2 && !isProgram {
			return before + after[1:]
		}
		return before + "." + after
	}) + text[end:]
}

const worktreeMark = "‹worktree›"

// markWorktree shortens the worktree's path in a command that is to be allowed. A relative path
// would not do: as a link's target, or as a text to search for, it means something else.
func markWorktree(command, dir string) string {
	if dir == "" || strings.Contains(command, worktreeMark) {
		return command
	}
	whole := regexp.MustCompile(`(^|[\s"'=(;&|])` + regexp.QuoteMeta(dir) + `($|[/\s"';&|)])`)
	return whole.ReplaceAllString(command, "${1}"+worktreeMark+"${2}")
}

// Request says what a tool call would do, to follow "asks to". It leads with the command or the
// paths, since the title is only the agent's word for them. Paths are as seen from workspace, which may be "".
func Request(call *commonv1.ToolCall, workspace string) string {
	verb := strings.ReplaceAll(enum.Name(call.GetKind()), "_", " ")
	if call.GetKind() == commonv1.ToolKind_TOOL_KIND_UNSPECIFIED {
		verb = "use a tool"
	}
	var paths []string
	for _, p := range call.GetPaths() {
		paths = append(paths, Relative(string(p), workspace))
	}
	title := Relative(call.GetTitle(), workspace)
	switch {
	case call.GetCommand() != "":
		return Reveal("run: " + markWorktree(call.GetCommand(), workspace))
	case call.GetKind() == commonv1.ToolKind_TOOL_KIND_SWITCH_MODE && call.GetOutput() != "":
		return "act on its plan"
	case len(paths) == 1 && strings.Contains(title, paths[0]) && call.GetDiff() != "":
		return Reveal(verb + ": " + paths[0])
	case len(paths) > 0:
		return Reveal(fmt.Sprintf("%s: %s (%s)", verb, strings.Join(paths, ", "), title))
	}
	return Reveal(verb + ": " + title)
}

// Question shows all that a request would do.
func (v *View) Question(q *commonv1.Question) {
	call := q.GetToolCall()
	if call.GetKind() == commonv1.ToolKind_TOOL_KIND_SWITCH_MODE {
		v.markdown("  ", call.GetOutput())
	}
	v.whole(warn.Render("? "), "The agent asks to "+Request(call, v.Workspace))
	v.toolDiff(call.GetDiff())
	if call.GetIsClipped() {
		v.lines(warn.Render("! "), plain, "That is only its start: it is too long to show. Refuse it unless you know the rest.")
	}
	if open := v.openCall(call.GetId()); open != nil {
		open.diffShown = true
	}
	v.asked = q.GetId()
}

// whole shows every word of a command. Where it folds a line it says so, since a line break would mean something.
func (v *View) whole(prefix, text string) {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, strings.Join(fold(line, v.width()-lipgloss.Width(prefix)-3), "\n↪ "))
	}
	v.verbatim(prefix, plain, strings.Join(lines, "\n"))
}

// markdown shows a whole text: rendered at a terminal, and else as it is.
func (v *View) markdown(prefix, text string) {
	if text = strings.TrimSpace(Clean(text)); text == "" {
		return
	}
	v.EndLine()
	lines := strings.Split(text, "\n")
	if v.IsScreen() {
		lines = mdrender.Lines(text, min(v.width()-len(prefix)-1, maxProse))
	}
	for _, line := range lines {
		v.write(strings.TrimRight(prefix+line, " ") + "\n")
	}
}

// Covered says what the rule for a call allows.
func Covered(rule *commonv1.Rule, call *commonv1.ToolCall) string {
	switch {
	case len(rule.GetPatterns()) > 0:
		return Reveal("`" + strings.Join(rule.GetPatterns(), "` and `") + "`")
	case call.GetCommand() != "":
		return "this very command"
	case call.GetKind() == commonv1.ToolKind_TOOL_KIND_SWITCH_MODE:
		return "this very plan"
	case call.GetKind() == commonv1.ToolKind_TOOL_KIND_EDIT:
		return "any edit of this file"
	}
	return "any request with this title"
}

// RepositoryName returns the last part of a repository's path or URL.
func RepositoryName(repository string) string {
	return strings.TrimSuffix(path.Base(strings.ReplaceAll(repository, `\`, "/")), ".git")
}

func (v *View) ruling(r *commonv1.Ruling) {
	// A question that is not the last thing shown is named again.
	about := "."
	if r.GetQuestionId() != v.asked {
		about = ": " + Request(r.GetToolCall(), v.Workspace)
	}
	if open := v.openCall(r.GetToolCall().GetId()); open != nil && r.GetQuestionId() != "" {
		open.began = v.lastActivity // The wait for a person is not the command's time.
	}
	switch denied := r.GetAnswer() == commonv1.Answer_ANSWER_DENY; {
	case r.GetQuestionId() == "" && denied:
		v.verbatim(bad.Render("  • "), faint, "Refused without asking: "+Request(r.GetToolCall(), v.Workspace))
	case r.GetQuestionId() == "":
	case r.GetAnswer() == commonv1.Answer_ANSWER_UNSPECIFIED:
		v.verbatim("  ", faint, "The question was withdrawn"+about)
	case denied && r.GetReason() != "":
		v.verbatim("  ", faint, "Denied"+about)
		v.lines("  ", faint, "The agent is told: "+r.GetReason())
	case denied:
		v.verbatim("  ", faint, "Denied"+about)
	case r.GetByRule():
		v.verbatim("  ", faint, "Allowed by a new rule"+about)
	default:
		v.verbatim("  ", faint, "Allowed"+about)
	}
	if rule := r.GetRule(); rule != nil {
		v.lines("  ", faint, fmt.Sprintf("From now on, %s is allowed %s.", Covered(rule, r.GetToolCall()), Where(rule)))
	}
}

// Where says where a rule holds.
func Where(rule *commonv1.Rule) string {
	if rule.GetTaskId() != "" {
		return "in task " + ids.Short(rule.GetTaskId())
	}
	return "in every task of " + rule.GetRepository()
}

// Rules lists rules.
func (v *View) Rules(rules []*commonv1.Rule) {
	var rows [][]string
	for _, rule := range rules {
		what := strings.Join(rule.GetPatterns(), ", ")
		if what == "" {
			what = "only to " + rule.GetRequest()
		}
		rows = append(rows, []string{ids.Short(rule.GetId()), Reveal(what) + " (" + Where(rule) + ")"})
	}
	v.Table("", []string{"ID", "ALLOWS"}, rows)
}
