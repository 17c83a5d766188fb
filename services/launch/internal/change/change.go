// Package change runs what alters a task's workspace outside a turn: an attach, a
// detach, a commit, a removal.
//
// The work belongs to its caller, and ends if they go. What makes it all or
// nothing is a durable workflow that begins before it and settles after it, also
// after a crash: the task's row is the commit point, and the host is made to
// agree with that.
package change

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	"github.com/recoup/recoup/internal/server/fence"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// Changes runs changes.
type Changes struct {
	store    *store.Store
	hosts    *hostclient.Hosts
	workflow *durable.Workflow[input]
	// home is this process's state directory.
	home string

	mu sync.Mutex
	// present are the changes whose callers are with this process.
	present map[string]*change
}

type input struct {
	ID            string `json:"id"`
	TaskID        string `json:"task_id"`
	Title         string `json:"title"`
	Host          string `json:"host"`
	EnvironmentID string `json:"environment_id"`
}

// New registers the workflow with an engine.
func New(engine *durable.Engine, s *store.Store, hosts *hostclient.Hosts, home string) *Changes {
	all := &Changes{store: s, hosts: hosts, home: home, present: map[string]*change{}}
	all.workflow = durable.Register(engine, "change", func(f *durable.Flow, in input) {
		all.mu.Lock()
		c := all.present[in.ID]
		all.mu.Unlock()
		// A second execution, after a takeover, must not give the work its new epoch.
		if c != nil && c.isClaimed.Swap(true) {
			c = nil
		}
		durable.Untraced(f, "await_work", func(ctx context.Context) (struct{}, error) {
			if c != nil {
				c.held <- fence.From(ctx)
				select {
				case <-c.worked:
				case <-ctx.Done():
				}
			}
			return struct{}{}, nil
		})
		durable.Do(f, "settle", func(ctx context.Context) error { return all.settle(ctx, in, c) })
		if c != nil {
			close(c.settled)
		}
	})
	return all
}

// Busy reports whether a change is under way.
func (all *Changes) Busy() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.present) > 0
}

// Call is what every change is given.
type Call struct {
	// Task is as the caller found it.
	Task *pb.Task
	// Environment may be nil.
	Environment *commonv1.Environment
	// Report is given the activity, as it happens.
	Report func([]*commonv1.Activity) error
}

// change is one change at work.
type change struct {
	Call
	input
	store *store.Store
	host  *hostclient.Host

	isClaimed atomic.Bool
	// held gives the work the workflow's epoch, so that a takeover fences it off.
	held            chan fence.Token
	worked, settled chan struct{}
	// movedAgent is set once a running agent may have been stopped.
	movedAgent bool
}

func (all *Changes) run(ctx context.Context, call Call, work func(context.Context, *change) error) (*pb.Task, error) {
	t := call.Task
	c := &change{
		Call: call, store: all.store, held: make(chan fence.Token, 1), worked: make(chan struct{}), settled: make(chan struct{}),
		input: input{ID: t.GetId() + "-change-" + ids.New(), TaskID: t.GetId(), Title: t.GetTitle(), Host: t.GetSpec().GetHost(), EnvironmentID: t.GetEnvironmentId()},
	}
	var err error
	if c.host, err = all.hosts.Dial(c.Host); err != nil {
		return nil, err
	}
	id := c.host.EnvironmentID(c.ID, call.Environment)
	c.EnvironmentID = cmp.Or(id, c.EnvironmentID)
	// A host that is out of reach is for the work to meet.
	if err := c.host.PutEnvironment(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: id, Environment: call.Environment, Sibling: t.GetEnvironmentId()}); err != nil && !rpc.Transient(err) {
		return nil, err
	}
	all.mu.Lock()
	all.present[c.ID] = c
	all.mu.Unlock()
	forget := func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.present, c.ID)
	}
	if err := all.workflow.Start(c.ID, t.GetTraceparent(), c.input); err != nil {
		forget()
		return nil, err
	}
	go func() {
		<-c.settled
		forget()
	}()

	func() {
		defer close(c.worked)
		select {
		case token := <-c.held:
			err = work(token.On(ctx), c)
		case <-c.settled:
			err = apierr.New(apierr.Unavailable, "this replica is stopping, and changed nothing; call again")
		case <-ctx.Done():
			err = ctx.Err()
		}
	}()
	// A host that is out of reach is settled when it is back.
	if err == nil || !isUnreachable(err) && !apierr.IsReplicas(err) {
		select {
		case <-c.settled:
		case <-ctx.Done():
		}
	}
	return c.Task, err
}

func isUnreachable(err error) bool {
	return hostclient.IsOutOfReach(err) || apierr.FaultOf(err).GetCategory() == apierr.HostUnreachable
}

// settle makes the host agree with the task's row, and lets go. c is nil after a restart.
func (all *Changes) settle(ctx context.Context, in input, c *change) error {
	host, err := all.hosts.Dial(in.Host)
	if err != nil {
		return err
	}
	err = all.agree(ctx, host, in, c)
	// The host of a task that has been removed is not waited for.
	if _, findErr := all.store.Get(ctx, in.TaskID); !apierr.Is(findErr, apierr.NotFound) || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	if err := host.Dismiss(ctx); err != nil {
		slog.WarnContext(ctx, "a task's container was left behind", "task_id", in.TaskID, "error", err)
	}
	return nil
}

func (all *Changes) agree(ctx context.Context, host *hostclient.Host, in input, c *change) error {
	if err := host.EndOperations(ctx, in.ID); err != nil {
		return err
	}
	held, err := host.Workspace.ListLeases(ctx, &executorv1.ListLeasesRequest{})
	// With no lease nothing was touched, and the workspace is somebody else's.
	if !slices.ContainsFunc(held.GetLeases(), func(l *executorv1.Lease) bool { return l.GetId() == in.ID }) {
		return err
	}
	t, err := all.store.Get(ctx, in.TaskID)
	if apierr.Is(err, apierr.NotFound) {
		t = &pb.Task{Id: in.TaskID}
		_, err = host.Sessions.CloseSession(ctx, &executorv1.CloseSessionRequest{SessionId: in.TaskID, Forget: true})
	}
	if err != nil {
		return err
	}

	// A fault here is the next launch's to meet and report. It must not keep the lease.
	passing := func(err error) bool { return rpc.Transient(err) || ctx.Err() != nil }
	if _, err := host.Workspace.AdoptLayout(ctx, task.Adoption(t)); passing(err) {
		return err
	}
	op := &hostv1.Operation{Owner: in.ID + "-back", Name: "open_session", EnvironmentId: t.GetEnvironmentId(), TaskId: in.TaskID}
	if c != nil && c.movedAgent {
		_, _ = hostclient.Follow(ctx, host.Sessions.OpenSession, &executorv1.OpenSessionRequest{Operation: op, Session: task.Session(t)}, hostclient.Ignore)
	}
	// An execution before a restart may have begun it.
	if err := host.EndOperations(ctx, op.GetOwner()); err != nil {
		return err
	}
	req := &materializerv1.SettleStageRequest{Owner: &materializerv1.Owner{TaskId: in.TaskID, Title: in.Title}, Stage: in.ID, EnvironmentId: in.EnvironmentID}
	for _, source := range t.GetSources() {
		req.PublishedSourceIds = append(req.PublishedSourceIds, source.GetId())
	}
	if _, err := host.Materializer.SettleStage(ctx, req); passing(err) {
		return err
	}
	_, err = host.Workspace.ReleaseLease(ctx, &executorv1.ReleaseLeaseRequest{LeaseId: in.ID})
	return err
}

// lease takes the task's workspace, and reads the task again under that.
func (c *change) lease(ctx context.Context, wait, live bool) (err error) {
	// Between a turn's leases, only the task's row says that it is not over.
	ready := func(t *pb.Task) bool { return task.AtRest(t) || live && t.GetRootPath() != "" }
	// A launch keeps the task's root to itself while its hooks and set-up run, so even a live change waits for it.
	waitsForTurn := wait && !ready(c.Task) || live && !task.AtRest(c.Task) && c.Task.GetStage() == pb.Stage_STAGE_LAUNCH
	if waitsForTurn && callers.OfRequest(c.Environment).Has(c.TaskID) {
		return apierr.New(apierr.WaitsForCaller,
			"task %s waits for this command to end, so nothing was changed; run the command after its turn, or with --live from the agent", ids.Short(c.TaskID))
	}
	if wait {
		if c.Task, err = c.store.Await(ctx, c.TaskID, ready); err != nil {
			return err
		}
	} else if !ready(c.Task) {
		return c.busy()
	}
	req := task.Lease(c.Task, c.ID, executorv1.LeaseKind_LEASE_KIND_CHANGE)
	req.BesideTurn, req.EnvironmentId = live, c.EnvironmentID
	if c.Task.GetRootPath() == "" {
		// With no root, the lease only keeps this task's changes apart, and marks this one as begun.
		req.Paths = []string{"/.recoup-" + c.TaskID}
	}
	if wait {
		req.WaitFor = []executorv1.LeaseKind{executorv1.LeaseKind_LEASE_KIND_TURN, executorv1.LeaseKind_LEASE_KIND_FREEZE, executorv1.LeaseKind_LEASE_KIND_CHANGE}
	} else {
		req.WaitFor = []executorv1.LeaseKind{executorv1.LeaseKind_LEASE_KIND_CHANGE}
	}
	if err := c.host.Impatient().Persist(ctx, func() error {
		_, err := c.host.Workspace.AcquireLease(ctx, req)
		return err
	}); err != nil {
		return err
	}
	if c.Task, err = c.store.Get(ctx, c.TaskID); err == nil && !wait && !ready(c.Task) {
		return c.busy()
	}
	return err
}

func (c *change) busy() error {
	return apierr.New(apierr.WorkspaceBusy, "task %s is %s, so nothing was changed; let it finish, or stop it", ids.Short(c.TaskID), enum.Name(c.Task.GetState()))
}

func (c *change) operation(name string) *hostv1.Operation {
	return &hostv1.Operation{Owner: c.ID, Name: name, EnvironmentId: c.EnvironmentID, TaskId: c.TaskID}
}

func (c *change) report(_ context.Context, p *hostv1.Progress) error {
	return c.Report(p.GetActivities())
}

// publish is the commit point.
func (c *change) publish(ctx context.Context, change func(task.Change)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t, err := c.store.Change(context.WithoutCancel(ctx), c.TaskID, records.Mark{}, change)
	if err == nil {
		c.Task = t
	}
	return err
}
