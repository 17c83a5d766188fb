package pullrequest

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/markdown"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// With the template, these keep a body under GitHub's 65,536 characters.
const (
	maxTitle    = 250
	maxPart     = 8 << 10
	maxTemplate = 16 << 10
	pageWidth   = 100
)

// body tells the task's story. All that Recoup did not write is fenced, so that it mentions nobody and closes no issue.
func (c Client) body(ctx context.Context, story *pb.Story) (string, error) {
	g, k := c.Repo.Git(), c.Source.GetCheckout()
	commits, err := g.Text(ctx, "log", "--reverse", "--no-merges", "--no-show-signature", "--format=%h %s", k.GetMergeBase()+".."+k.GetBranchTip(), "--")
	if err != nil {
		return "", git.Quote(err, apierr.PublishFailed, "git cannot list the task's commits")
	}
	work := c.section("Asked", story.GetAsked()) + c.section("Done, in the agent's words", story.GetSummary()) + c.section("Commits", commits)
	checks := c.section("Gate", story.GetGate()) + c.section("Healed", strings.Join(story.GetHeals(), "\n"))
	template, err := readTemplate(ctx, g, k.GetMergeBase())
	return fill(c.head(template, maxTemplate), work, checks), git.Quote(err, apierr.PublishFailed, "git cannot read the pull request's template")
}

func (c Client) section(title, text string) string {
	fenced := c.quote(text)
	if fenced == "" {
		return ""
	}
	return "**" + title + "**\n\n" + fenced + "\n\n"
}

// quote wraps lines, which a page would not do in a code block.
func (c Client) quote(text string) string {
	return markdown.Fence(clip.Head(ansi.Wordwrap(c.redact(strings.TrimSpace(text)), pageWidth, ""), maxPart))
}

// templateFolders are where the forges look, in the order in which they do.
var templateFolders = []string{".forgejo", ".gitea", ".github", ".", "docs"}

var templateName = regexp.MustCompile(`(?i)^pull_request_template(\.md|\.txt)?$`)

// readTemplate returns a commit's template, or "". It reads the base's, which the agent cannot have changed.
func readTemplate(ctx context.Context, g git.Git, commit string) (string, error) {
	args := []string{"ls-tree", "-z", "--full-tree", commit, "--"}
	for _, folder := range templateFolders {
		args = append(args, folder+"/")
	}
	entries, err := g.Paths(ctx, args...)
	for _, folder := range templateFolders {
		for _, entry := range entries {
			// An entry is "MODE TYPE OBJECT\tPATH", and a plain file's mode begins with 100.
			facts, name, _ := strings.Cut(entry, "\t")
			if path.Dir(name) == folder && templateName.MatchString(path.Base(name)) && strings.HasPrefix(facts, "100") {
				text, err := g.Text(ctx, "cat-file", "blob", strings.Fields(facts)[2])
				return strings.TrimPrefix(text, "\uFEFF"), err
			}
		}
	}
	return "", err
}

var (
	workHeading   = regexp.MustCompile(`(?im)^#+ .*\b(summary|description|what|changes?|overview)\b.*$`)
	checksHeading = regexp.MustCompile(`(?im)^#+ .*\b(test|tests|tested|testing|verification)\b.*$`)
	// hidden matches the comments and code blocks of a template, whose headings are only examples.
	hidden = regexp.MustCompile("(?s)<!--.*?-->|```.*?```")
)

// fill puts the work and the checks under the template's headings for them, and else before it. It ticks no box.
func fill(template, work, checks string) string {
	if filled, ok := insertUnder(template, checksHeading, checks); ok {
		template, checks = filled, ""
	}
	if filled, ok := insertUnder(template, workHeading, work+checks); ok {
		return strings.TrimSpace(filled)
	}
	return strings.TrimSpace(work + checks + template)
}

func insertUnder(template string, heading *regexp.Regexp, text string) (filled string, found bool) {
	examples := hidden.FindAllStringIndex(template, -1)
	for _, at := range heading.FindAllStringIndex(template, -1) {
		if !slices.ContainsFunc(examples, func(span []int) bool { return span[0] < at[1] && at[1] < span[1] }) {
			return template[:at[1]] + "\n\n" + text + strings.TrimLeft(template[at[1]:], "\n"), true
		}
	}
	return template, false
}
