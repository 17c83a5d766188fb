// Package position keeps on each open task how it stands to its base. That takes git, so it is
// done in the background, and a list shows what was found last.
package position

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

const (
	// freshFor keeps a list that is watched from having git work without pause.
	freshFor = 5 * time.Second
	patience = 5 * time.Second
)

// Checker checks positions.
type Checker struct {
	store *store.Store
	hosts *hostclient.Hosts

	mu  sync.Mutex
	due map[string]bool
}

// New returns a checker. Call CheckDue regularly.
func New(tasks *store.Store, hosts *hostclient.Hosts) *Checker {
	return &Checker{store: tasks, hosts: hosts, due: map[string]bool{}}
}

// soon has a task checked in the background. It passes over remote hosts, since work that
// nobody has asked for must not start a container, or dial a laptop that sleeps.
func (c *Checker) soon(t *pb.Task) {
	if !task.IsOpen(t) || task.IsRemote(t) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due[t.GetId()] = true
}

// AfterTurn has a task checked whose turn has ended, and after a landing the others too.
func (c *Checker) AfterTurn(ctx context.Context, t *pb.Task) {
	c.soon(t)
	if !t.GetLanded() {
		return
	}
	// Ignore the error: the next list asks for them again.
	newest, _, _ := c.store.List(ctx, store.Present, records.Page{})
	for _, other := range newest {
		if task.AtRest(other) {
			c.soon(other)
		}
	}
}

// Refresh has those tasks checked whose positions are old.
func (c *Checker) Refresh(tasks []*pb.Task) {
	for _, t := range tasks {
		if time.Since(t.GetPosition().GetCheckedAt().AsTime()) > freshFor {
			c.soon(t)
		}
	}
}

// CheckDue checks the tasks that have been asked for, one at a time.
func (c *Checker) CheckDue(ctx context.Context) error {
	c.mu.Lock()
	due := slices.Collect(maps.Keys(c.due))
	clear(c.due)
	c.mu.Unlock()
	for _, id := range due {
		if t, err := c.store.Get(ctx, id); err == nil {
			c.Now(ctx, t)
		}
	}
	return nil
}

// Now checks a task, and returns it with the result. If that cannot be had, its old position stays, with its time.
func (c *Checker) Now(ctx context.Context, t *pb.Task) *pb.Task {
	if !task.IsComparable(t) || t.GetStage() == pb.Stage_STAGE_SYNC && !task.AtRest(t) {
		return t
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	host := c.hosts.Of(t.GetSpec().GetHost())
	position := &pb.Position{CheckedAt: timestamppb.Now()}
	for _, source := range task.ToSync(t, nil) {
		req := &materializerv1.FindBaseRequest{Source: source, Cached: true, EnvironmentId: t.GetEnvironmentId()}
		if t.GetLanded() {
			req.LocalBranch = task.LandedOn(t, source)
		}
		found, err := transfer.Base(limited, host, req)
		if err != nil {
			return t
		}
		resp, err := host.Merge.CompareWithBase(limited, &materializerv1.CompareWithBaseRequest{Source: source, Base: found.GetBase(), EnvironmentId: t.GetEnvironmentId()})
		if err != nil {
			return t
		}
		position.Comparisons = append(position.Comparisons, resp.GetComparison())
	}
	checked, err := c.store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.Positioned(t, position) })
	if err != nil {
		return t
	}
	return checked
}
