package follow

import (
	"cmp"
	"context"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Task follows a task from the start of its current turn, and returns it as it
// was seen last.
func (f *Follower) Task(ctx context.Context, t *launchv1.Task) (*launchv1.Task, error) {
	s := &task{Follower: f, id: t.GetId(), last: t, after: max(t.GetCurrentTurn()-1, 0)}
	err := f.follow(ctx, s)
	return s.last, err
}

// PullRequests follows a task's pull requests, from where Task has left off or else from a job whose own activity has been shown.
func (f *Follower) PullRequests(ctx context.Context, t *launchv1.Task, shownJob int64) (*launchv1.Task, error) {
	f.FollowsJobs = true
	s := &task{Follower: f, id: t.GetId(), last: t, after: max(f.shown, shownJob), shownJob: shownJob}
	err := f.follow(ctx, s)
	return s.last, err
}

type task struct {
	*Follower
	id       string
	shownJob int64
	// after belongs to the watching goroutine, and the rest to the follower's.
	after int64

	last *launchv1.Task
	// current is nil while what has been shown is behind the task.
	current *launchv1.Task
	// proposal is the one whose diff was shown last.
	proposal string
}

func (s *task) watch(ctx context.Context, deliver func(func())) error {
	for resp, err := range rpc.Messages(s.Launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: s.id, AfterSequence: s.after, UntilJobsEnd: s.FollowsJobs})) {
		if err != nil {
			return err
		}
		if t := resp.GetTask(); t != nil && attention.Check(t) != nil {
			return attention.ErrOldServer
		}
		s.after += int64(len(resp.GetEvents()))
		deliver(func() {
			s.View.Workspace = cmp.Or(resp.GetTask().GetWorkspacePath(), s.last.GetWorkspacePath())
			for _, event := range resp.GetEvents() {
				s.View.TaskEvent(cmp.Or(resp.GetTask(), s.last), event)
				s.shown = event.GetSequence()
				if s.FollowsJobs && event.GetJob().GetJobId() != s.shownJob {
					s.View.Activity(event.GetJob().GetActivity())
				}
				if patch := event.GetRecovery().GetProposal(); patch != nil {
					s.proposal = patch.GetId()
				}
			}
			if s.current = resp.GetTask(); s.current != nil {
				s.last = s.current
			}
		})
	}
	return nil
}

func (s *task) decision() *decision {
	switch t := s.current; {
	case attention.Offers(t, attention.Confirm):
		return s.confirmation(t.GetRunId(), s.proposal)
	case attention.Offers(t, attention.Answer) && len(t.GetQuestions()) > 0:
		return s.permission(t.GetQuestions()[0])
	}
	return nil
}

// doing says what the task is busy with.
func (s *task) doing() string {
	t := s.current
	switch t.GetState() {
	case launchv1.TaskState_TASK_STATE_LAUNCHING:
		return "Getting the worktree and the agent ready"
	case launchv1.TaskState_TASK_STATE_RUNNING:
		return "The agent is working"
	case launchv1.TaskState_TASK_STATE_CHECKING:
		return "The gate is running"
	case launchv1.TaskState_TASK_STATE_RECOVERING:
		return "Working on a fix"
	case launchv1.TaskState_TASK_STATE_SYNCING:
		return "Syncing"
	case launchv1.TaskState_TASK_STATE_LANDING:
		return "Landing"
	}
	if why := view.Why(t); why != "" && !t.GetAttention().GetNeedsPerson() {
		return "It " + why
	}
	return ""
}

func (s *task) needsEnvironment() bool {
	return attention.Offers(s.current, attention.SupplyEnvironment)
}

func (s *task) supply(ctx context.Context, validateOnly bool) ([]string, error) {
	resp, err := s.Launch.SupplyEnvironment(ctx, &launchv1.SupplyEnvironmentRequest{TaskId: s.id, Environment: s.Environment, ValidateOnly: validateOnly})
	return resp.GetMissingNames(), err
}

func (s *task) cancel(ctx context.Context) error {
	_, err := s.Launch.StopTask(ctx, &launchv1.StopTaskRequest{RequestId: ids.New(), TaskId: s.id})
	return err
}
