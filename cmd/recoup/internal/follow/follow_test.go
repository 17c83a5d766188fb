package follow

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// update is the next thing that a watch gives.
type update struct {
	task *launchv1.Task
	err  error
}

// fakeLaunch streams its updates, and ends the task once it gets an answer or an environment.
type fakeLaunch struct {
	launchv1.LaunchServiceClient
	updates chan update
	calls   []string
}

func newFakeLaunch(updates ...update) *fakeLaunch {
	l := &fakeLaunch{updates: make(chan update, len(updates)+1)}
	for _, u := range updates {
		l.updates <- u
	}
	return l
}

type fakeStream struct {
	grpc.ClientStream
	ctx     context.Context
	updates <-chan update
}

func (s fakeStream) Recv() (*launchv1.WatchTaskResponse, error) {
	select {
	case u := <-s.updates:
		return &launchv1.WatchTaskResponse{Task: u.task}, u.err
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}

func (l *fakeLaunch) WatchTask(
	ctx context.Context, _ *launchv1.WatchTaskRequest, _ ...grpc.CallOption,
) (grpc.ServerStreamingClient[launchv1.WatchTaskResponse], error) {
	return fakeStream{ctx: ctx, updates: l.updates}, nil
}

func (l *fakeLaunch) AnswerTask(
	_ context.Context, req *launchv1.AnswerTaskRequest, _ ...grpc.CallOption,
) (*launchv1.AnswerTaskResponse, error) {
	l.calls = append(l.calls, enum.Name(req.GetAnswer())+" "+req.GetQuestionId())
	l.updates <- update{err: io.EOF}
	return nil, nil
}

func (l *fakeLaunch) SupplyEnvironment(
	context.Context, *launchv1.SupplyEnvironmentRequest, ...grpc.CallOption,
) (*launchv1.SupplyEnvironmentResponse, error) {
	l.calls = append(l.calls, "supply")
	l.updates <- update{err: io.EOF}
	return nil, nil
}

// script is a person who types these lines, one for each question.
type script []string

func (s *script) Ask(string) <-chan string {
	lines := make(chan string, 1)
	lines <- (*s)[0]
	*s = (*s)[1:]
	return lines
}

func offering(open ...commonv1.Action) update {
	return update{task: &launchv1.Task{
		Questions: []*commonv1.Question{{Id: "q1"}},
		Attention: &commonv1.Attention{OpenActions: open},
	}}
}

func TestFollowingATask(t *testing.T) {
	away, ended := update{err: apierr.New(apierr.Unavailable, "away")}, update{err: io.EOF}
	for name, c := range map[string]struct {
		updates []update
		person  Person
		calls   []string
		err     error
	}{
		"asks until the answer is clear": {
			updates: []update{offering(attention.Answer)},
			person:  &script{"what?", " Always "},
			calls:   []string{"always q1"},
		},
		"returns at a question if nobody is there": {
			updates: []update{offering(attention.Answer)},
		},
		"asks nothing that the server does not offer": {
			updates: []update{offering(attention.Watch), ended},
			person:  &script{"yes"},
		},
		"supplies the environment, also after a restart": {
			updates: []update{away, away, offering(attention.SupplyEnvironment)},
			calls:   []string{"supply"},
		},
		"gives up on a server that stays away": {
			updates: slices.Repeat([]update{away}, 10_000),
			err:     away.err,
		},
		"refuses a server that sends no attention": {
			updates: []update{{task: &launchv1.Task{State: launchv1.TaskState_TASK_STATE_AWAITING_ANSWER}}},
			err:     attention.ErrOldServer,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				launch := newFakeLaunch(c.updates...)
				f := &Follower{Launch: launch, View: view.New(io.Discard), Person: c.person}
				_, err := f.Task(t.Context(), &launchv1.Task{})
				if !errors.Is(err, c.err) || !slices.Equal(launch.calls, c.calls) {
					t.Errorf("got %q, %v; want %q, %v", launch.calls, err, c.calls, c.err)
				}
			})
		})
	}
}

// applyingRun refuses to be cancelled until its apply is over.
type applyingRun struct {
	recoveryv1.RecoveryServiceClient
	until time.Time
}

func (r applyingRun) CancelRun(context.Context, *recoveryv1.CancelRunRequest, ...grpc.CallOption) (*recoveryv1.CancelRunResponse, error) {
	if time.Now().Before(r.until) {
		return nil, apierr.New(apierr.WrongState, "it is applying its patch")
	}
	return nil, nil
}

func TestACancelOutlastsAnApply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		until := time.Now().Add(time.Hour)
		s := &run{Follower: &Follower{Recovery: applyingRun{until: until}}}
		if err := s.cancel(t.Context()); err != nil || time.Now().Before(until) {
			t.Errorf("got %v, with %v of the apply left", err, time.Until(until))
		}
	})
}
