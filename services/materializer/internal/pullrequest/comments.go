package pullrequest

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
)

const (
	maxComments = 50
	maxComment  = 8 << 10
	maxCode     = 2 << 10
)

// Recoup replies under its user's login, and so knows its replies by their first line. A quote of one begins with ">".
var replyMark = regexp.MustCompile(`^<!-- recoup reply ([\w-]+) -->`)

func (r *reading) readComments(ctx context.Context) error {
	all, unreadable, err := r.forge.Comments(ctx, r.named)
	if err != nil {
		return err
	}
	r.report.Unreadable = append(r.report.Unreadable, unreadable...)
	isKnown := map[string]bool{}
	for _, id := range r.req.GetKnownCommentIds() {
		isKnown[id] = true
	}
	all = slices.DeleteFunc(all, func(c forge.Comment) bool {
		return isKnown[c.ID] || strings.TrimSpace(c.Body) == "" || replyMark.MatchString(c.Body)
	})
	unknown := len(all)
	all = slices.DeleteFunc(all, func(c forge.Comment) bool { return c.At.Before(r.req.GetSince().AsTime()) })
	r.report.EarlierComments = int32(unknown - len(all))
	slices.SortStableFunc(all, func(a, b forge.Comment) int { return a.At.Compare(b.At) })

	byAuthor := map[string]string{}
	for _, c := range all[:min(len(all), maxComments)] {
		why, err := r.whyWithheld(ctx, c, byAuthor)
		if err != nil {
			return err
		}
		r.report.Comments = append(r.report.Comments, &pb.Comment{
			Id:              c.ID,
			Author:          r.head(c.Author, maxName),
			Body:            r.head(strings.TrimSpace(c.Body), maxComment),
			Url:             r.head(c.URL, maxURL),
			Path:            r.head(c.Path, maxURL),
			Line:            int32(c.Line),
			Code:            clip.TailText(r.redact(c.Code), maxCode),
			WithheldBecause: why,
		})
	}
	return nil
}

// whyWithheld returns "" for a comment that may steer the agent. byAuthor has the forge's answers so far.
func (r *reading) whyWithheld(ctx context.Context, c forge.Comment, byAuthor map[string]string) (string, error) {
	isNamed := slices.ContainsFunc(r.req.GetBots(), func(bot string) bool { return strings.EqualFold(bareLogin(bot), bareLogin(c.Author)) })
	switch {
	case c.IsApproval:
		return "it is an approval", nil
	case c.IsBot && isNamed:
		return "", nil
	case c.IsBot:
		return "it is from a bot that the setting review_bots does not name", nil
	case c.Author == "":
		return "its author is not known", nil
	case c.ByWriter, strings.EqualFold(c.Author, r.pr.Head.Project.Owner): // The branch's owner can push to it anyway.
		return "", nil
	}
	if why, isAsked := byAuthor[c.Author]; isAsked {
		return why, nil
	}
	switch canWrite, err := r.forge.CanWrite(ctx, r.named.Project, c.Author); {
	case forge.IsRefusal(err):
		byAuthor[c.Author] = "the forge does not tell your token whether its author has write access"
	case err != nil:
		return "", err
	case canWrite:
		byAuthor[c.Author] = ""
	default:
		byAuthor[c.Author] = "its author has no write access"
	}
	return byAuthor[c.Author], nil
}

func bareLogin(login string) string {
	return strings.TrimSuffix(strings.TrimPrefix(login, "@"), "[bot]")
}

// Reply answers a review, unless an earlier call with the same key has.
func (c Client) Reply(ctx context.Context, req *pb.ReplyToReviewRequest) error {
	pr, f, err := c.named(ctx)
	if err != nil {
		return err
	}
	// After a rename, Gitea redirects in a way that turns a write into a read.
	present, err := f.Get(ctx, pr)
	if err != nil {
		return err
	} else if present.Base.Project.Name != "" {
		pr.Owner, pr.Name = present.Base.Project.Owner, present.Base.Project.Name
	}
	mark := "<!-- recoup reply " + req.GetKey() + " -->"
	comments, _, err := f.Comments(ctx, pr)
	if err != nil || slices.ContainsFunc(comments, func(other forge.Comment) bool { return strings.HasPrefix(other.Body, mark) }) {
		return err
	}
	body := "Recoup's agent has read the new comments, and has changed nothing."
	if req.GetCommit() != "" {
		body = "Recoup's agent has worked on the new comments, in " + req.GetCommit() + "."
	}
	if summary := c.quote(req.GetSummary()); summary != "" {
		body += " It says:\n\n" + summary
	}
	return f.Reply(ctx, pr, mark+"\n\n"+body)
}
