// Package placement chooses a new task's host.
package placement

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/services/launch/internal/store"
)

// Placer places tasks.
type Placer struct {
	store *store.Store
	hosts *hostclient.Hosts

	mu sync.Mutex
	// unstored counts the tasks that have a host and no row yet. Without it a
	// burst would all go to one host.
	unstored map[string]int32
}

// New returns a Placer.
func New(s *store.Store, hosts *hostclient.Hosts) *Placer {
	return &Placer{store: s, hosts: hosts, unstored: map[string]int32{}}
}

// Place returns the address to store for a task that asks for a host by name. In
// a pool, that is the member with the fewest turns under way or waiting, of those
// that answer. Call done once the task is stored, or given up.
func (p *Placer) Place(ctx context.Context, name, taskID string) (address string, done func(), err error) {
	pool := p.hosts.Pool()
	if pool == nil {
		address, err = p.hosts.Place(name, taskID)
		return address, func() {}, err
	}
	members, err := pool.Members(ctx)
	switch {
	case err != nil:
	case name == hostclient.Local:
		members, err = answering(ctx, pool, members)
	case slices.Contains(members, name):
		members = []string{name}
	default:
		err = apierr.Invalid("this server has no such host; leave it out, or name one of %s", strings.Join(members, ", "))
	}
	if err != nil {
		return "", nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	load, err := p.store.CountBy(ctx, "host", store.Active)
	if err != nil {
		return "", nil, err
	}
	// Replicas that choose at one moment should not all break a tie in the same way.
	rand.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	address = slices.MinFunc(members, func(a, b string) int { return cmp.Compare(load[a]+p.unstored[a], load[b]+p.unstored[b]) })
	p.unstored[address]++
	return address, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unstored[address]--
	}, nil
}

func answering(ctx context.Context, pool *hostclient.Pool, members []string) (ready []string, _ error) {
	failures := make([]error, len(members))
	var checks sync.WaitGroup
	for i, member := range members {
		checks.Go(func() { failures[i] = pool.Check(ctx, member) })
	}
	checks.Wait()
	for i, member := range members {
		if failures[i] == nil {
			ready = append(ready, member)
		}
	}
	if len(ready) == 0 {
		return nil, apierr.New(apierr.Unavailable, "no host of the pool answers; check that they run, and their certificates (%s: %s)", members[0], apierr.From(failures[0]).Message)
	}
	return ready, nil
}
