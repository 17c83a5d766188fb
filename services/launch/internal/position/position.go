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
	"github.com/recoup/recoup/internal/model/apierr"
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

// Now checks a task, and returns it with the result. If its host does not answer, its old position stays, with its time.
func (c *Checker) Now(ctx context.Context, t *pb.Task) *pb.Task {
	if !task.IsComparable(t) || t.GetStage() == pb.Stage_STAGE_SYNC && !task.AtRest(t) {
		return t
	}
	position := &pb.Position{CheckedAt: timestamppb.Now()}
	comparisons, err := c.compareAll(ctx, t)
	switch {
	case err == nil:
		position.Comparisons = comparisons
	case apierr.Is(err, apierr.Faulted) && apierr.FaultOf(err).GetCategory() != apierr.HostUnreachable:
		position.Problem = apierr.Safe(err, nil).Message
	default:
		return t
	}
	checked, err := c.store.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.Positioned(t, position) })
	if err != nil {
		return t
	}
	return checked
}

func (c *Checker) compareAll(ctx context.Context, t *pb.Task) (all []*materializerv1.Comparison, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	host := c.hosts.Of(t.GetSpec().GetHost())
	for _, source := range task.Worktrees(t) {
		base, err := findBase(ctx, host, t, source)
		if err != nil {
			return nil, err
		}
		resp, err := host.Merge.CompareWithBase(ctx, &materializerv1.CompareWithBaseRequest{Source: source, Base: base, EnvironmentId: t.GetEnvironmentId()})
		if err != nil {
			return nil, err
		}
		all = append(all, resp.GetComparison())
	}
	return all, nil
}

// findBase returns what to compare a source with: the branch that it has landed on while that exists, or else its base.
func findBase(ctx context.Context, host *hostclient.Host, t *pb.Task, source *materializerv1.Source) (*materializerv1.Base, error) {
	find := func(localBranch string) (*materializerv1.Base, error) {
		req := &materializerv1.FindBaseRequest{Source: source, LocalBranch: localBranch, Cached: true, EnvironmentId: t.GetEnvironmentId()}
		found, err := transfer.Base(ctx, host, req)
		return found.GetBase(), err
	}
	if landedOn := task.LandedOn(t, source); t.GetLanded() && landedOn != "" {
		if base, err := find(landedOn); apierr.FaultOf(err).GetCategory() != apierr.BaseBranchMissing {
			return base, err
		}
	}
	if checkout := source.GetCheckout(); checkout.GetBaseBranch() == "" {
		// It started from a tag or a commit, which does not move.
		return &materializerv1.Base{Commit: checkout.GetBaseCommit()}, nil
	}
	return find("")
}
