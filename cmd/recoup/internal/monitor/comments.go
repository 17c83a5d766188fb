package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/clip"
	quote "github.com/recoup/recoup/internal/base/markdown"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

const (
	maxComments   = 200
	maxQuotedCode = 1 << 10
)

// comment is on one line of a diff. The page's script keeps them until they are sent.
type comment struct {
	SourceID string `json:"source"`
	Path     string `json:"path"`
	Line     int    `json:"line"`
	// Code is the line as it was shown, with its sign.
	Code string `json:"code"`
	Text string `json:"text"`
}

// sendComments makes one prompt of a review.
func (api API) sendComments(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	var comments []comment
	if err := json.Unmarshal([]byte(f.Get("comments")), &comments); err != nil || len(comments) > maxComments {
		return result{}, apierr.Invalid("send at most %d comments at once, from the page", maxComments)
	}
	comments = slices.DeleteFunc(comments, func(c comment) bool { return strings.TrimSpace(c.Text) == "" })
	if len(comments) == 0 && f.text("summary") == "" {
		return result{}, apierr.Invalid("there is nothing to send; tap a line's number to comment on it")
	}
	parts, outdated := []string{"Address this review of your changes.", f.text("summary")}, 0
	for _, c := range comments {
		i := slices.IndexFunc(t.GetSources(), func(s *materializerv1.Source) bool { return s.GetId() == c.SourceID })
		hasChanged := i < 0 || api.hasChanged(ctx, t, sources.RealPath(t.GetSources()[i]), c)
		if hasChanged {
			outdated++
		}
		if i >= 0 && len(t.GetSources()) > 1 {
			c.Path = sources.Name(t.GetSources()[i]) + "/" + c.Path
		}
		parts = append(parts, c.asMarkdown(hasChanged))
	}
	prompt := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	_, err := api.Launch.PromptTask(ctx, &launchv1.PromptTaskRequest{RequestId: f.requestID(), TaskId: t.GetId(), Prompt: prompt})
	done := result{Message: "Sent to the agent, as one prompt."}
	if outdated > 0 {
		done.Message += fmt.Sprintf(" For %d of the comments the code has changed since, and the prompt says so.", outdated)
	}
	return done, err
}

func (c comment) asMarkdown(hasChanged bool) string {
	where := fmt.Sprintf("## %s, line %d", quote.Code(c.Path), c.Line)
	if kindOf(c.Code) == removed {
		where += " of the old file, which was removed"
	}
	if hasChanged {
		where += "\n\nThe code has changed since this was written. The line was then:"
	}
	return where + "\n\n" + quote.Fence(clip.Head(c.Code[min(len(c.Code), 1):], maxQuotedCode)) + "\n\n" + strings.TrimSpace(c.Text)
}

// hasChanged reports whether a comment's line is known to be another now.
func (api API) hasChanged(ctx context.Context, t *launchv1.Task, root string, c comment) bool {
	if c.Code == "" || kindOf(c.Code) == removed || strings.Contains(c.Code, redact.Mask) {
		return false
	}
	resp, err := api.Workspaces.ReadTaskFile(ctx, &launchv1.ReadTaskFileRequest{TaskId: t.GetId(), Path: []byte(root + "/" + c.Path)})
	if err != nil {
		return apierr.Is(err, apierr.NotFound)
	}
	lines := strings.Split(view.Reveal(string(resp.GetContent())), "\n")
	if isWhole := int64(len(resp.GetContent())) == resp.GetSize(); !isWhole && c.Line >= len(lines) {
		return false
	}
	return c.Line < 1 || c.Line > len(lines) || lines[c.Line-1] != c.Code[1:]
}
