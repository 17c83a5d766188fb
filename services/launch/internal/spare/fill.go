package spare

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// longestYield is how long a task that is starting keeps spares from being made.
const longestYield = time.Minute

// Fill makes one spare, if one is wanted and no task is starting.
func (p *Pool) Fill(ctx context.Context) error {
	p.mu.Lock()
	isDue := p.plan.due(time.Now()) != nil
	p.mu.Unlock()
	if !isDue {
		return nil
	}
	active, err := p.store.All(ctx, store.Active)
	if err != nil || slices.ContainsFunc(active, isStarting) {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	defer close(done)
	s, err := p.begin(func() {
		cancel()
		<-done
	})
	if s == nil {
		return err
	}
	made := proto.CloneOf(s.task)
	err = p.prepare(ctx, made)
	memory := p.measure(ctx, made)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.plan.fail(s, explain(err))
		return nil
	}
	s.task, s.state, s.memory = made, ready, memory
	p.plan.trimMemory()
	return nil
}

// explain adds the end of a failed command's output to an error's message. A spare has no log that would show it.
func explain(err error) string {
	const outputShown = 200
	fault := apierr.FaultOf(err)
	output := strings.Join(strings.Fields(strings.ToValidUTF8(string(fault.GetDetails()), "")), " ")
	if output == "" {
		return fault.GetMessage()
	}
	return fault.GetMessage() + ". Its output ended: " + clip.TailText(output, outputShown)
}

func isStarting(t *pb.Task) bool {
	return t.GetState() == task.Launching && time.Since(t.GetCreatedAt().AsTime()) < longestYield
}

// begin records a new spare, or returns nil if none is wanted any more.
func (p *Pool) begin(stopMaking func()) (*spare, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.plan.due(time.Now())
	if o == nil {
		return nil, nil
	}
	s := &spare{task: proto.CloneOf(o.like), state: preparing, until: o.until, stopMaking: stopMaking}
	s.task.Id = ids.New()
	if err := p.record(s.task.GetId()); err != nil {
		return nil, err
	}
	p.plan.spares = append(p.plan.spares, s)
	return s, nil
}

// owner names a spare's operations on the host.
func owner(t *pb.Task) string { return t.GetId() + "-spare" }

// prepare does a task's first steps, up to its prompt, and fills in what they tell.
func (p *Pool) prepare(ctx context.Context, t *pb.Task) error {
	ports, err := p.host.Sessions.ReservePorts(ctx, &executorv1.ReservePortsRequest{SessionId: t.GetId()})
	if err != nil {
		return err
	}
	t.FirstPort = ports.GetFirstPort()
	operation := func(name string) *hostv1.Operation {
		return &hostv1.Operation{Owner: owner(t), Name: name, EnvironmentId: t.GetEnvironmentId(), TaskId: t.GetId(), FirstPort: t.GetFirstPort()}
	}

	materialize := &materializerv1.MaterializeRequest{Operation: operation("materialize"), Owner: task.Owner(t), Sources: t.GetSources(), AsSpare: true}
	workspace, err := hostclient.Follow(ctx, p.host.Materializer.Materialize, materialize, hostclient.Ignore)
	if err != nil {
		return err
	}
	task.Tx{Task: t}.SetWorkspace(workspace)

	open := &executorv1.OpenSessionRequest{Operation: operation("open_session"), Session: task.Session(t), AsSpare: true}
	open.Session.GitConfig = t.GetGitConfig()
	if _, err := hostclient.Follow(ctx, p.host.Sessions.OpenSession, open, hostclient.Ignore); err != nil {
		return err
	}
	if _, err := p.host.Materializer.SealSpare(ctx, &materializerv1.SealSpareRequest{Owner: task.Owner(t), EnvironmentId: t.GetEnvironmentId()}); err != nil {
		return err
	}
	survey := &executorv1.SurveySpareRequest{SessionId: t.GetId(), Worktree: t.GetSources()[0].GetCheckout().GetPath(), EnvironmentId: t.GetEnvironmentId()}
	if _, err := p.host.Sessions.SurveySpare(ctx, survey); err != nil {
		return err
	}
	return p.host.EndOperations(ctx, owner(t))
}

func (p *Pool) measure(ctx context.Context, t *pb.Task) int64 {
	// Ignore the error: the agent is measured again soon.
	resp, _ := p.host.Sessions.MeasureAgent(ctx, &executorv1.MeasureAgentRequest{SessionId: t.GetId()})
	return resp.GetMemoryBytes()
}
