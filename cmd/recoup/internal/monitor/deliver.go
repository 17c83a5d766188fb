package monitor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// The actions that take a task's work somewhere. Git runs with the monitor's variables, as its user.

// transferLimit is in place of a call's usual deadline, for work that may cross a slow network.
const transferLimit = time.Hour

func (api API) beginSync(ctx context.Context, t *launchv1.Task, asked *launchv1.Sync, requestID string) (result, error) {
	env := api.WithIdentity(ctx, t.GetSpec().GetHost(), t.GetSources())
	return silently(api.Launch.SyncTask(ctx, &launchv1.SyncTaskRequest{RequestId: requestID, TaskId: t.GetId(), Sync: asked, Environment: env}))
}

func (api API) sync(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	return api.beginSync(ctx, t, new(launchv1.Sync), f.requestID())
}

func (api API) readWork(ctx context.Context, t *launchv1.Task) changes {
	work := changes{onlyCounts: true}
	work.refresh(ctx, api, t)
	return work
}

// checkShown refuses to send away other work than the form's page had.
func (api API) checkShown(ctx context.Context, t *launchv1.Task, f form) error {
	if shown := f.text("shown"); shown != "" && shown != api.readWork(ctx, t).Digest {
		return apierr.New(apierr.Conflict, "nothing was done, because the task's files have changed since this page showed them; look at its changes again")
	}
	return nil
}

func (api API) land(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	if err := api.checkShown(ctx, t, f); err != nil {
		return result{}, err
	}
	asked := &launchv1.Sync{Land: new(launchv1.Land)}
	if f.Has("squash") {
		asked.Method = materializerv1.SyncMethod_SYNC_METHOD_SQUASH
	}
	return api.beginSync(ctx, t, asked, f.requestID())
}

// landFromList refuses what a row of the list could not have told.
func (api API) landFromList(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	if shown := f.text("turn-" + t.GetId()); shown != "" && shown != fmt.Sprint(t.GetCurrentTurn()) {
		return result{}, apierr.New(apierr.Conflict, "it has done more work since the list showed it; look at it again")
	}
	if secrets := api.readWork(ctx, t).Secrets; len(secrets) > 0 {
		return result{}, apierr.New(apierr.Conflict, "it adds %s, which may hold secrets; land it from its own page if that is right", strings.Join(secrets, ", "))
	}
	return api.land(ctx, t, f)
}

// landSeveral puts each of the chosen tasks in line, also past one that is refused.
func (api API) landSeveral(ctx context.Context, _ string, f form) (result, error) {
	chosen := f.Values["task"]
	if len(chosen) == 0 {
		return result{}, apierr.Invalid("tick the tasks that are to land")
	}
	var refusals []string
	for _, id := range chosen {
		if _, err := api.onTask(api.landFromList)(ctx, id, f); err != nil {
			refusals = append(refusals, fmt.Sprintf("Task %s: %s", ids.Short(id), apierr.From(err).Message))
		}
	}
	message := fmt.Sprintf("%d of %d put in line. Each lands once its gate has passed.", len(chosen)-len(refusals), len(chosen))
	return result{Message: strings.Join(append([]string{message}, refusals...), "\n"), IsRefusal: len(refusals) > 0}, nil
}

func (api API) publish(ctx context.Context, t *launchv1.Task, req *launchv1.PublishTaskRequest) (result, error) {
	req.TaskId, req.Environment = t.GetId(), api.WithIdentity(ctx, t.GetSpec().GetHost(), t.GetSources())
	return toEnd(api.Workspaces.PublishTask(ctx, req))
}

func (api API) commit(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	publication := &materializerv1.Publication{CommitMessage: cmp.Or(f.text("message"), t.GetTitle())}
	return api.publish(ctx, t, &launchv1.PublishTaskRequest{Publication: publication})
}

// push commits first, since on a phone nobody would see that a push had left the work behind.
func (api API) push(ctx context.Context, t *launchv1.Task, f form) (result, error) {
	if err := api.checkShown(ctx, t, f); err != nil {
		return result{}, err
	}
	req := &launchv1.PublishTaskRequest{Publication: &materializerv1.Publication{CommitMessage: t.GetTitle(), Push: true}}
	if f.Has("open") {
		req.Publication.PullRequestTitle, req.Publication.Draft = cmp.Or(f.text("title"), t.GetTitle()), f.Has("draft")
	}
	if f.Has("follow") {
		resolver, err := api.Settings()
		if err == nil {
			req.UntilMerged, err = resolver.UntilMerged(ctx, t, false)
		}
		if err != nil {
			return result{}, err
		}
	}
	return api.publish(ctx, t, req)
}

// landedBranch is where a pull or a restore has put one source's work.
type landedBranch interface {
	GetRepository() string
	GetBranch() string
}

func branchesMade[Branch landedBranch](branches []Branch, command string) result {
	var lines []string
	for _, b := range branches {
		if b.GetBranch() == "" {
			lines = append(lines, "A source is a URL, with no repository here. At a terminal, run: "+command+" --into PATH")
		} else {
			lines = append(lines, fmt.Sprintf("The work is on the branch %s, in %s.", b.GetBranch(), b.GetRepository()))
		}
	}
	return result{Message: strings.Join(lines, "\n")}
}

func (api API) pull(ctx context.Context, id string, _ form) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, transferLimit)
	defer cancel()
	resp, err := api.Workspaces.PullTask(ctx, &launchv1.PullTaskRequest{TaskId: id, Environment: api.Environment})
	return branchesMade(resp.GetBranches(), "recoup task pull "+ids.Short(id)), err
}

func (api API) restore(ctx context.Context, id string, _ form) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, transferLimit)
	defer cancel()
	resp, err := api.Checkpoints.RestoreTask(ctx, &launchv1.RestoreTaskRequest{TaskId: id, Environment: api.Environment})
	return branchesMade(resp.GetBranches(), "recoup task restore "+ids.Short(id)), err
}
