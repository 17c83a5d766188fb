// Package spare keeps the next tasks ready: each with its id, its worktree and its agent.
// A task that takes one goes through its usual steps, which find most of their work done.
package spare

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/control/hostclient"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
)

const (
	formatVersion = 1
	// A spare is made only after these pauses, so that it slows down neither a task's start nor a row of landings.
	pauseAfterStart   = time.Second
	pauseAfterLanding = 3 * time.Second
)

// Pool implements SpareService. Spares do not outlive it: the next one removes what is left of them.
type Pool struct {
	pb.UnimplementedSpareServiceServer

	store *store.Store
	// host is nil on a server that keeps no spares.
	host *hostclient.Host
	// path is the file with the ids that may have something on the host.
	path string

	// removing lets one caller at a time work off the unwanted.
	removing sync.Mutex
	measured time.Time

	mu       sync.Mutex
	plan     plan
	recorded []string
}

// None returns the pool of a server that keeps no spares.
func None() *Pool { return new(Pool) }

// Open returns a pool that keeps its record at path. Fill and Sweep must then be called regularly.
func Open(path string, tasks *store.Store, host *hostclient.Host) (*Pool, error) {
	recorded, err := atomicfile.Load[[]string](path, formatVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	p := &Pool{store: tasks, host: host, path: path, recorded: recorded}
	for _, id := range recorded {
		p.plan.unwanted = append(p.plan.unwanted, &spare{task: &pb.Task{Id: id, FromSpare: true}, stopMaking: func() {}})
	}
	return p, atomicfile.Sweep(path)
}

// AfterTurn has the spares of a repository made again if a task has landed there. They
// would else have their set-up and their agent's start to do again when they are taken.
func (p *Pool) AfterTurn(t *pb.Task) {
	if !t.GetLanded() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.drop(func(s *spare) bool {
		isStale := sharesRepository(t, s.task)
		if o := p.plan.orderFor(kindOf(s.task)); isStale && o != nil {
			o.notBefore = time.Now().Add(pauseAfterLanding)
		}
		return isStale
	})
}

func sharesRepository(t, spare *pb.Task) bool {
	return slices.ContainsFunc(t.GetSources(), func(source *materializerv1.Source) bool {
		dir := source.GetCheckout().GetCommonDir()
		return dir != "" && dir == spare.GetSources()[0].GetCheckout().GetCommonDir()
	})
}

// ListSpares implements SpareService.
func (p *Pool) ListSpares(context.Context, *pb.ListSparesRequest) (*pb.ListSparesResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	resp := new(pb.ListSparesResponse)
	for _, s := range p.plan.spares {
		listed := &pb.Spare{
			Id:          s.task.GetId(),
			State:       s.state,
			Repository:  kindOf(s.task).repository,
			Agent:       s.task.GetSpec().GetAgent().GetName(),
			MemoryBytes: s.memory,
			ExpiresAt:   timestamppb.New(s.until),
			Failure:     s.failure,
		}
		if s.state != failed {
			listed.Path = s.task.GetWorkspacePath()
		}
		resp.Spares = append(resp.Spares, listed)
	}
	return resp, nil
}

// DropSpares implements SpareService.
func (p *Pool) DropSpares(ctx context.Context, _ *pb.DropSparesRequest) (*pb.DropSparesResponse, error) {
	p.mu.Lock()
	p.plan.orders = nil
	p.mu.Unlock()
	return new(pb.DropSparesResponse), p.Sweep(ctx)
}

// record is called before anything of a spare is on the host. It needs p.mu.
func (p *Pool) record(id string) error { return p.save(append(slices.Clone(p.recorded), id)) }

// forget needs p.mu.
func (p *Pool) forget(id string) error {
	return p.save(slices.DeleteFunc(slices.Clone(p.recorded), func(other string) bool { return other == id }))
}

func (p *Pool) save(ids []string) error {
	err := atomicfile.Save(p.path, formatVersion, ids)
	if err == nil {
		p.recorded = ids
	}
	return err
}
