package forge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/model/sources"
)

// The id of a check is one of these and a number. A job of GitHub Actions is also a check run, of the same number.
const (
	jobPrefix    = "job/"
	runPrefix    = "run/"
	statusPrefix = "status/"
)

const (
	maxAnnotations = 50
	// logTail is more than a fixer is shown, so that a secret at the cut is redacted whole.
	logTail = 64 << 10
)

func (g *gitHub) Checks(ctx context.Context, p sources.Project, ref string) ([]Check, []string, error) {
	var unreadable gaps
	checks, err := g.checkRuns(ctx, p, ref)
	if IsRefusal(err) {
		// A fine-grained token cannot be given check runs, but it can be given Actions.
		unreadable = append(unreadable, "the checks of apps")
		checks, err = g.jobs(ctx, p, ref)
	}
	if err := unreadable.excuse(err, "the checks of Actions"); err != nil {
		return nil, nil, err
	}
	statuses, err := gitHubPages(func(page github.ListOptions) ([]*github.RepoStatus, *github.Response, error) {
		combined, resp, err := g.api.Repositories.GetCombinedStatus(ctx, p.Owner, p.Name, ref, &page)
		return combined.GetStatuses(), resp, err
	})
	for _, s := range statuses {
		checks = append(checks, Check{
			ID: fmt.Sprint(statusPrefix, s.GetID()), Name: s.GetContext(), URL: s.GetTargetURL(), State: statusState(s.GetState()), Summary: s.GetDescription(),
		})
	}
	err = unreadable.excuse(err, "the statuses")
	return checks, unreadable, err
}

func (g *gitHub) checkRuns(ctx context.Context, p sources.Project, ref string) (checks []Check, _ error) {
	runs, err := gitHubPages(func(page github.ListOptions) ([]*github.CheckRun, *github.Response, error) {
		result, resp, err := g.api.Checks.ListCheckRunsForRef(ctx, p.Owner, p.Name, ref, &github.ListCheckRunsOptions{ListOptions: page})
		return result.GetCheckRuns(), resp, err
	})
	if err == nil {
		runs, err = g.withoutSuperseded(ctx, p, ref, runs)
	}
	for _, run := range runs {
		check := gitHubCheck(runPrefix, run)
		if run.GetApp().GetSlug() == "github-actions" {
			check = gitHubCheck(jobPrefix, run)
		}
		output := run.GetOutput()
		check.Summary = strings.TrimSpace(output.GetTitle() + "\n" + output.GetSummary() + "\n" + output.GetText())
		checks = append(checks, check)
	}
	return checks, err
}

// withoutSuperseded drops the checks of a workflow that has since run again on the same commit.
// Their names cannot tell that, since two workflows may each have a job of one name.
func (g *gitHub) withoutSuperseded(ctx context.Context, p sources.Project, commit string, checks []*github.CheckRun) ([]*github.CheckRun, error) {
	names := map[string]bool{}
	for _, check := range checks {
		names[check.GetName()] = true
	}
	if len(names) == len(checks) {
		return checks, nil
	}
	_, superseded, err := g.workflowRuns(ctx, p, commit)
	return slices.DeleteFunc(checks, func(check *github.CheckRun) bool {
		return slices.ContainsFunc(superseded, func(run *github.WorkflowRun) bool { return run.GetCheckSuiteID() == check.GetCheckSuite().GetID() })
	}), unlessRefused(err)
}

// workflowRuns returns the latest run of each workflow for each event, and the others.
func (g *gitHub) workflowRuns(ctx context.Context, p sources.Project, commit string) (latest, superseded []*github.WorkflowRun, _ error) {
	runs, err := gitHubPages(func(page github.ListOptions) ([]*github.WorkflowRun, *github.Response, error) {
		result, resp, err := g.api.Actions.ListRepositoryWorkflowRuns(ctx, p.Owner, p.Name, &github.ListWorkflowRunsOptions{HeadSHA: commit, ListOptions: page})
		return result.GetWorkflowRuns(), resp, err
	})
	for _, run := range runs {
		follows := func(other *github.WorkflowRun) bool {
			return other.GetWorkflowID() == run.GetWorkflowID() && other.GetEvent() == run.GetEvent() && other.GetID() > run.GetID()
		}
		if slices.ContainsFunc(runs, follows) {
			superseded = append(superseded, run)
		} else {
			latest = append(latest, run)
		}
	}
	return latest, superseded, err
}

func (g *gitHub) jobs(ctx context.Context, p sources.Project, commit string) (checks []Check, _ error) {
	runs, _, err := g.workflowRuns(ctx, p, commit)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		jobs, err := gitHubPages(func(page github.ListOptions) ([]*github.WorkflowJob, *github.Response, error) {
			result, resp, err := g.api.Actions.ListWorkflowJobs(ctx, p.Owner, p.Name, run.GetID(), &github.ListWorkflowJobsOptions{ListOptions: page})
			return result.GetJobs(), resp, err
		})
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			checks = append(checks, gitHubCheck(jobPrefix, job))
		}
		// A run lists a job only once that can start, so its last job may be yet to come.
		if len(jobs) == 0 || run.GetStatus() != "completed" {
			checks = append(checks, gitHubCheck("workflow/", run))
		}
	}
	return checks, nil
}

// gitHubRun is what check runs, jobs and workflow runs have in common.
type gitHubRun interface {
	GetID() int64
	GetName() string
	GetHTMLURL() string
	GetStatus() string
	GetConclusion() string
}

func gitHubCheck(prefix string, run gitHubRun) Check {
	check := Check{ID: fmt.Sprint(prefix, run.GetID()), Name: run.GetName(), URL: run.GetHTMLURL(), State: Pending, CanRerun: prefix == jobPrefix}
	if run.GetStatus() != "completed" {
		return check
	}
	// What is left is action_required, which waits for a person.
	switch run.GetConclusion() {
	case "success", "neutral", "skipped":
		check.State = Green
	case "failure", "startup_failure":
		check.State = Red
	case "timed_out":
		check.State, check.TimedOut = Red, true
	case "cancelled", "stale":
		check.State = Cancelled
	}
	return check
}

func numberOf(checkID, prefix string) (number int64, hasPrefix bool) {
	digits, hasPrefix := strings.CutPrefix(checkID, prefix)
	number, err := strconv.ParseInt(digits, 10, 64)
	return number, hasPrefix && err == nil
}

func (g *gitHub) Details(ctx context.Context, p sources.Project, _ string, check Check) (string, error) {
	number, isJob := numberOf(check.ID, jobPrefix)
	if !isJob {
		var isRun bool
		if number, isRun = numberOf(check.ID, runPrefix); !isRun {
			return "", nil
		}
	}
	var details strings.Builder
	annotations, _, err := g.api.Checks.ListCheckRunAnnotations(ctx, p.Owner, p.Name, number, &github.ListOptions{PerPage: maxAnnotations})
	for _, a := range annotations {
		fmt.Fprintf(&details, "%s:%d: %s: %s\n", a.GetPath(), a.GetStartLine(), a.GetAnnotationLevel(), a.GetMessage())
	}
	if err := unlessRefused(err); err != nil || !isJob {
		return details.String(), err
	}
	log, err := g.log(ctx, p, number)
	return details.String() + log, unlessRefused(err)
}

// log follows the API's redirect to a short-lived address, which the transport sends no token to.
func (g *gitHub) log(ctx context.Context, p sources.Project, job int64) (string, error) {
	address, _, err := g.api.Actions.GetWorkflowJobLogs(ctx, p.Owner, p.Name, job, 1)
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	// The logs are kept elsewhere. Where that is closed off, as by a proxy, a fix must do without them.
	resp, err := g.http.Do(req)
	if err != nil {
		return "", &RefusedError{Message: "the log cannot be fetched"}
	}
	defer resp.Body.Close()
	end := clip.NewBuffer(0, logTail)
	if _, err := io.Copy(end, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		return "", &RefusedError{Message: "the log cannot be fetched"}
	}
	return string(end.Bytes()), nil
}

// Rerun goes by workflow runs, since GitHub refuses to rerun a job while another of its run is under way.
func (g *gitHub) Rerun(ctx context.Context, p sources.Project, checkIDs []string) error {
	var runs []int64
	for _, id := range checkIDs {
		number, isJob := numberOf(id, jobPrefix)
		if !isJob {
			return &RefusedError{Message: "only a job of GitHub Actions can be run again"}
		}
		job, _, err := g.api.Actions.GetWorkflowJobByID(ctx, p.Owner, p.Name, number)
		if err != nil {
			return err
		}
		if !slices.Contains(runs, job.GetRunID()) {
			runs = append(runs, job.GetRunID())
		}
	}
	for _, run := range runs {
		if _, err := g.api.Actions.RerunFailedJobsByID(ctx, p.Owner, p.Name, run); err != nil {
			return err
		}
	}
	return nil
}
