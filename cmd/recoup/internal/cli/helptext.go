package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
)

const (
	helpWidth = 80
	// manyFlags is the number from which a command's own flags are put in groups.
	manyFlags = 15
)

// flagGroup is a heading, and the names of the flags under it.
type flagGroup struct{ title, names string }

var (
	ownGroups = []flagGroup{
		{"Agent", "agent model permissions allow stall-timeout"},
		{"Where it works", "repo folder dir mode branch pr setup strict-base allow-source host after path"},
		{"Gate", "gate gate-timeout flaky no-recheck red-base"},
		{"Fixing a red gate", "with llm llm-url prompt yes patch attempts allow-test-edits review-with review-agent review-llm no-rehearse fixer-timeout"},
		{"While you are away", "keep-going no-keep-going retries max-wait fallback budget deadline retention"},
		{"When it is green", "land push draft until-merged"},
	}
	serverGroup = flagGroup{"Other hosts and servers", "env server recovery-server tls-ca tls-cert tls-key"}
)

// helpText opens with what a command is for and its examples, and fits helpWidth.
func helpText(cmd *cobra.Command) string {
	opening, details, _ := strings.Cut(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n")
	parts := []string{reflow(opening)}
	if cmd.Example != "" {
		parts = append(parts, "Examples:\n"+cmd.Example)
	}
	usage := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		usage = cmd.CommandPath() + " COMMAND"
	}
	parts = append(parts, "Usage:\n"+view.Wrap("  "+usage, helpWidth))
	if details != "" {
		parts = append(parts, reflow(strings.TrimSpace(details)))
	}
	parts = slices.Concat(parts, commandSections(cmd), flagSections(cmd))
	if cmd.HasAvailableSubCommands() {
		parts = append(parts, fmt.Sprintf("`%s COMMAND --help` says more.", cmd.CommandPath()))
	}
	return strings.Join(parts, "\n\n") + "\n"
}

// reflow fills each paragraph anew, unless it has indented lines.
func reflow(text string) string {
	paragraphs := strings.Split(text, "\n\n")
	for i, p := range paragraphs {
		if !strings.Contains("\n"+p, "\n ") && !strings.Contains(p, "\t") {
			p = strings.ReplaceAll(p, "\n", " ")
		}
		paragraphs[i] = view.Wrap(p, helpWidth)
	}
	return strings.Join(paragraphs, "\n\n")
}

// twoColumns puts a name that is wider than the column on a line of its own.
func twoColumns(title string, column int, rows [][2]string) string {
	lines, margin := []string{title + ":"}, strings.Repeat(" ", column)
	for _, row := range rows {
		name, text := "  "+row[0], view.Wrap(margin+row[1], helpWidth)
		if len(name)+2 > column {
			lines = append(lines, name, text)
		} else {
			lines = append(lines, name+text[len(name):])
		}
	}
	return strings.Join(lines, "\n")
}

func commandSections(cmd *cobra.Command) (sections []string) {
	others := &cobra.Group{Title: "Commands"}
	if len(cmd.Groups()) > 0 {
		others.Title = "More"
	}
	for _, g := range append(slices.Clone(cmd.Groups()), others) {
		var rows [][2]string
		for _, child := range cmd.Commands() {
			if child.GroupID == g.ID && child.IsAvailableCommand() {
				rows = append(rows, [2]string{child.Name(), child.Short})
			}
		}
		if len(rows) > 0 {
			sections = append(sections, twoColumns(g.Title, 15, rows))
		}
	}
	return sections
}

func flagSections(cmd *cobra.Command) (sections []string) {
	var flags []*pflag.Flag
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" {
			flags = append(flags, flag)
		}
	})
	groups := []flagGroup{{title: "Flags"}}
	if cmd.Flags().Lookup("agent") != nil && len(flags) > manyFlags+len(strings.Fields(serverGroup.names)) {
		groups = append(slices.Clone(ownGroups), flagGroup{title: "Other flags"})
	}
	rest := len(groups) - 1
	if cmd.Flags().Lookup("server") != nil {
		groups = append(groups, serverGroup)
	}
	rows := make([][][2]string, len(groups))
	for _, flag := range flags {
		i := slices.IndexFunc(groups, func(g flagGroup) bool { return slices.Contains(strings.Fields(g.names), flag.Name) })
		if i < 0 {
			i = rest
		}
		rows[i] = append(rows[i], flagRow(flag))
	}
	for i, g := range groups {
		if len(rows[i]) > 0 {
			sections = append(sections, twoColumns(g.title, 28, rows[i]))
		}
	}
	return sections
}

func flagRow(flag *pflag.Flag) [2]string {
	value, usage := pflag.UnquoteUsage(flag)
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	if flag.Value.Type() != "bool" {
		name += " " + strings.Replace(value, "duration", "DURATION", 1)
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		usage += " (default " + strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(flag.DefValue) + ")"
	}
	return [2]string{name, usage}
}

// section puts commands under a heading of their parent's help.
func section(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		parent.AddCommand(cmd)
	}
}
