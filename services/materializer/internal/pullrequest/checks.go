package pullrequest

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/recoup/recoup/internal/base/clip"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/forge"
)

const (
	maxChecks = 200
	maxName   = 200
	maxURL    = 1 << 10

	// Only the first few red checks get their logs fetched. In a matrix the rest fail alike.
	maxDetailed = 5
	maxSummary  = 2 << 10
	maxDetails  = 10 << 10
)

// urgency orders checks so that a cut drops only green ones.
var urgency = []pb.CheckState{forge.Pending, forge.Red, forge.Cancelled, forge.Green}

func (r *reading) readChecks(ctx context.Context) error {
	checks, unreadable, err := r.forge.Checks(ctx, r.named.Project, r.pr.HeadCommit)
	if err != nil {
		return err
	}
	r.report.Unreadable = append(r.report.Unreadable, unreadable...)
	slices.SortStableFunc(checks, func(a, b forge.Check) int {
		return cmp.Or(slices.Index(urgency, a.State)-slices.Index(urgency, b.State), strings.Compare(a.Name, b.Name))
	})
	checks = checks[:min(len(checks), maxChecks)]
	for _, check := range checks {
		r.report.Checks = append(r.report.Checks, &pb.Check{Id: check.ID, Name: r.head(check.Name, maxName), State: check.State, Url: r.head(check.URL, maxURL)})
	}
	// By their order, the first is red only if none is pending.
	if len(checks) == 0 || checks[0].State != forge.Red || !r.req.GetExplainFailures() {
		return nil
	}
	return r.explain(ctx, checks)
}

func (r *reading) explain(ctx context.Context, checks []forge.Check) error {
	onBase, err := r.checksOfBase(ctx)
	if err != nil {
		return err
	}
	detailed := 0
	for i, check := range checks {
		if check.State != forge.Red {
			break
		}
		failure := &pb.CheckFailure{CanRerun: check.CanRerun, Output: r.head(check.Summary, maxSummary)}
		failure.RedOnBase = slices.ContainsFunc(onBase, func(other forge.Check) bool {
			return withoutEvent(other.Name) == withoutEvent(check.Name) && other.State == forge.Red
		})
		if !failure.GetRedOnBase() && detailed < maxDetailed {
			detailed++
			details, err := r.forge.Details(ctx, r.named.Project, r.pr.HeadCommit, check)
			if err != nil {
				return err
			}
			failure.Output = strings.TrimSpace(failure.GetOutput() + "\n" + shorten(r.redact(tidyLog(details))))
		}
		failure.LooksFlaky = check.TimedOut || flaky.MatchString(failure.GetOutput())
		r.report.Checks[i].Failure = failure
	}
	return nil
}

// Gitea Actions ends a check's name with the event that ran it, which is another on the base.
var eventSuffix = regexp.MustCompile(` \((push|pull_request\w*|schedule|workflow_dispatch)\)$`)

func withoutEvent(name string) string { return eventSuffix.ReplaceAllString(name, "") }

func (r *reading) checksOfBase(ctx context.Context) ([]forge.Check, error) {
	tip, err := r.Repo.Tip(ctx, r.basePlace(ctx), r.pr.Base.Name)
	if tip == "" || err != nil {
		return nil, err
	}
	checks, _, err := r.forge.Checks(ctx, r.named.Project, tip)
	return checks, err
}

// flaky matches the faults of a network or a runner, which no change to the code mends.
var flaky = regexp.MustCompile(`(?i)\b(ECONNRESET|ETIMEDOUT|EAI_AGAIN)\b|connection reset by peer|TLS handshake timeout|i/o timeout|` +
	`temporary failure in name resolution|could not resolve host|50[234] (bad gateway|service unavailable|gateway time-?out)|toomanyrequests|` +
	`no space left on device|runner has received a shutdown signal|lost communication with the server|exceeded the maximum execution time`)

var logTime = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z `)

// tidyLog drops the colours, the time on each line, and the clean-up that follows the step that failed.
func tidyLog(log string) string {
	log = logTime.ReplaceAllString(ansi.Strip(log), "")
	if failure := strings.LastIndex(log, "##[error]"); failure >= 0 {
		if cleanUp := strings.Index(log[failure:], "\nPost job cleanup."); cleanUp >= 0 {
			return log[:failure+cleanUp]
		}
	}
	return log
}

// shorten keeps the annotations, which come first, and the end of the log.
func shorten(details string) string {
	kept := clip.NewBuffer(maxSummary, maxDetails-maxSummary)
	_, _ = kept.Write([]byte(details)) // It cannot fail.
	return strings.ToValidUTF8(string(kept.Bytes()), "")
}

// Rerun has checks run again.
func (c Client) Rerun(ctx context.Context, checkIDs []string) error {
	pr, f, err := c.named(ctx)
	if err != nil {
		return err
	}
	return f.Rerun(ctx, pr.Project, checkIDs)
}
