// Package turn takes one prompt through workspace, agent, gate and recovery, as
// a durable workflow. A task's first turn is its launch; every later one checks
// the workspace and brings the agent back in the same way.
package turn

import (
	"context"
	"errors"
	"fmt"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Turns starts and resumes turns.
type Turns struct {
	store    *store.Store
	hosts    *hostclient.Hosts
	recovery recoveryv1.RecoveryServiceClient
	workflow *durable.Workflow[input]
}

type input struct {
	TaskID  string `json:"task_id"`
	Turn    int64  `json:"turn"`
	Publish bool   `json:"publish,omitempty"`
}

// id names the turn's workflow.
func (in input) id() string { return fmt.Sprintf("%s-turn-%d", in.TaskID, in.Turn) }

// New registers the workflow with an engine.
func New(engine *durable.Engine, s *store.Store, hosts *hostclient.Hosts, recovery recoveryv1.RecoveryServiceClient) *Turns {
	t := &Turns{store: s, hosts: hosts, recovery: recovery}
	t.workflow = durable.Register(engine, "turn", func(f *durable.Flow, in input) {
		(&execution{Turns: t, flow: f, input: in}).run()
	})
	return t
}

// Start begins a task's current turn, unless it has begun or there is none.
func (t *Turns) Start(stored *pb.Task) error {
	if task.AtRest(stored) {
		return nil
	}
	in := input{TaskID: stored.GetId(), Turn: stored.GetCurrentTurn(), Publish: stored.GetSpec().GetPublish()}
	return t.workflow.Start(in.id(), stored.GetTraceparent(), in)
}

// outcome is how a step ended. It is stored.
type outcome struct {
	// Next is the state that the task goes on in.
	Next pb.TaskState `json:"next"`
	// Fault is set when Next is task.Failed.
	Fault *commonv1.Fault `json:"fault,omitempty"`
}

type execution struct {
	*Turns
	input
	flow *durable.Flow
	// part tells the two holds that a turn can have on its host apart.
	part string
}

// owner names the lease and the operations of the hold.
func (e *execution) owner() string { return e.id() + e.part }

func (e *execution) run() {
	o := e.step("lease", lease)
	if o.Next == task.Launching {
		o = e.step("materialize", materialize)
	}
	if o.Next == task.Launching {
		o = e.step("lease_new", lease)
	}
	if o.Next == task.Launching {
		o = e.step("open_session", openSession)
	}
	if o.Next == task.Running {
		o = e.step("turn", converse)
	}
	if o.Next == task.Checking {
		o = e.step("gate", check)
	}
	if o.Fault.GetCategory() == apierr.HostUnreachable {
		// The user is told now, and the host is tidied when it is back.
		e.always("finish", o.finish)
		e.always("release", release)
		return
	}
	e.always("release", release)
	if o.Next == task.Recovering {
		o = e.startRecovery()
	}
	if o.Next == task.Recovering {
		o = e.followRecovery()
	}
	if o.Next == task.Completed && e.Publish {
		e.part = "-publish"
		o = e.step("publish", publish)
		e.always("release_published", release)
	}
	e.always("finish", o.finish)
}

var errStopping = errors.New("the task is being stopped")

// step does work that StopTask interrupts, and whose failure fails the turn.
func (e *execution) step(name string, work func(context.Context, *step) (pb.TaskState, error)) outcome {
	return durable.Step(e.flow, name, func(ctx context.Context) (o outcome, err error) {
		s, err := e.begin(ctx, name)
		if apierr.Is(err, apierr.NotFound) {
			return outcome{Next: task.Cancelled}, nil // It was removed as the prompt came.
		} else if err != nil || s.task.GetStopping() {
			return outcome{Next: task.Cancelled}, err
		}
		live, cancel := s.untilStopped(ctx)
		defer cancel()
		if s.task.GetRootPath() == "" {
			s.host = s.host.Impatient()
		}
		err = s.host.Persist(live, func() (err error) {
			o.Next, err = work(live, s)
			return err
		})
		_, paused := errors.AsType[durable.Pause](err)
		switch {
		case err == nil, paused, ctx.Err() != nil, apierr.IsReplicas(err):
			return o, err
		case live.Err() != nil:
			return outcome{Next: task.Cancelled}, nil
		case apierr.Is(err, apierr.EnvironmentMissing):
			return o, s.awaitEnvironment(ctx)
		}
		return outcome{Next: task.Failed, Fault: apierr.FaultOf(err)}, nil
	})
}

// always does work that neither a stop nor a failure may skip.
func (e *execution) always(name string, work func(context.Context, *step) error) {
	durable.Do(e.flow, name, func(ctx context.Context) error {
		s, err := e.begin(ctx, name)
		if apierr.Is(err, apierr.NotFound) {
			return nil // The task was removed while its host was gone.
		} else if err != nil {
			return err
		}
		return work(ctx, s)
	})
}
