package settings

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/sources"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// UntilMerged returns how to follow the pull requests of a task that exists.
func (r Resolver) UntilMerged(ctx context.Context, t *launchv1.Task, autoConfirm bool) (*launchv1.UntilMerged, error) {
	defaults := r.File.Defaults
	if all := t.GetSources(); len(all) > 0 {
		defaults = r.Defaults(ctx, sources.Place(all[0]))
	}
	return untilMerged(defaults, autoConfirm)
}

func untilMerged(defaults Defaults, autoConfirm bool) (*launchv1.UntilMerged, error) {
	asked := &launchv1.UntilMerged{AutoConfirm: autoConfirm, Bots: defaults.ReviewBots}
	interval, err := parsed(nil, "RECOUP_PR_POLL", time.ParseDuration, 0)
	if interval != 0 {
		asked.PollInterval = durationpb.New(interval)
	}
	return asked, err
}
