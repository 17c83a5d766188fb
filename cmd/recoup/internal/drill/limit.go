package drill

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	// limitedVariable names the requestLog of a provider whose usage limit has been reached.
	limitedVariable = "DRILL_PROVIDER_LOG"
	// limitLasts is counted from the first request.
	limitLasts = time.Second
)

// requestLog is a file with the time of each request. It outlives the agent, which is stopped for a wait.
type requestLog string

func (l requestLog) read() (times []time.Time, _ error) {
	text, err := os.ReadFile(string(l))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.FieldsSeq(string(text)) {
		at, err := time.Parse(time.RFC3339Nano, line)
		if err != nil {
			return nil, err
		}
		times = append(times, at)
	}
	return times, nil
}

// admit records a request, and reports whether the limit has ended.
func (l requestLog) admit(now time.Time) (bool, error) {
	earlier, err := l.read()
	if err != nil {
		return false, err
	}
	file, err := os.OpenFile(string(l), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return false, err
	}
	_, err = file.WriteString(now.Format(time.RFC3339Nano) + "\n")
	hasEnded := len(earlier) > 0 && now.Sub(earlier[0]) >= limitLasts
	return hasEnded, errors.Join(err, file.Close())
}

func usageLimit(ctx context.Context, s *stage) ([]verdict, error) {
	s.View.Printf("The task has --keep-going, and its agent has reached a usage limit. The provider does not say for how long, so Recoup waits a little and tries again.\n")
	log := filepath.Join(s.dir, "requests")
	spec := &launchv1.TaskSpec{Agent: s.agent, KeepGoing: new(commonv1.KeepGoing)}
	task, err := s.runTask(ctx, exactPrompt, s.env.With(limitedVariable+"="+log), spec, s.source())
	if err != nil {
		return nil, err
	}
	history, err := s.history(ctx, task)
	if err != nil {
		return nil, err
	}
	requests, err := requestLog(log).read()
	return append(waitChecks(history, requests), verdict{
		task.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && holds(task.GetWorkspacePath(), totalFile, totalRight),
		"The task woke by itself, did its work, and completed.",
	}), err
}

func waitChecks(h history, requests []time.Time) []verdict {
	waitedOnce := len(h.waits) == 1 && h.waits[0].GetCategory() == apierr.AgentRateLimited
	return []verdict{
		{waitedOnce, "The task waited for the limit, and said until when."},
		{waitedOnce && len(requests) == 2 && !requests[1].Before(h.waits[0].GetWakeAt().AsTime()), "The provider got no request during the wait."},
		{slices.Equal(h.heals, []commonv1.HealKind{commonv1.HealKind_HEAL_KIND_LIMIT_WAITED}), "Recoup said what it had healed, and recorded it once."},
	}
}
