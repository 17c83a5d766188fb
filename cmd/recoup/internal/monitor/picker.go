package monitor

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// picker holds the branches for one failure. Both lists are empty if they cannot all be listed, and the person then types one.
type picker struct {
	stamp string

	Own, OfTasks []string
	// Chosen is the one that was likeliest meant.
	Chosen string
}

func (api API) readPicker(ctx context.Context, t *launchv1.Task) picker {
	failure := t.GetActiveError()
	p := picker{stamp: failure.GetStamp()}
	// Ignore the errors: there is then a field to type a branch in, or all pass for the user's.
	listed, _ := api.Launch.ListBaseBranches(ctx, &launchv1.ListBaseBranchesRequest{TaskId: t.GetId()})
	tasks, _ := api.Launch.ListTasks(ctx, &launchv1.ListTasksRequest{PageSize: tasksAtOnce})
	if listed.GetNextPageToken() != "" {
		return p
	}
	isTasks, missing := map[string]bool{}, ""
	for _, other := range tasks.GetTasks() {
		for _, s := range other.GetSources() {
			isTasks[s.GetCheckout().GetBranch()] = s.GetBranch() == "" && s.GetCheckout().GetTarget() == ""
		}
	}
	for _, s := range t.GetSources() {
		if s.GetId() == failure.GetTaskRepositoryId() {
			missing = s.GetBase()
		}
	}
	for _, branch := range listed.GetBranches() {
		if isTasks[branch] || strings.HasPrefix(branch, "recoup/") {
			p.OfTasks = append(p.OfTasks, branch)
		} else {
			p.Own = append(p.Own, branch)
		}
	}
	p.Chosen = cmp.Or(nearest(missing, p.Own), listed.GetDefaultBranch())
	return p
}

// nearest returns the name that differs least from a mistyped one, or "" if none is much like it.
func nearest(typed string, names []string) string {
	distance := func(name string) int {
		return levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
	}
	if len(names) == 0 {
		return ""
	}
	best := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	if distance(best) > max(len(typed), len(best))/2 {
		return ""
	}
	return best
}
