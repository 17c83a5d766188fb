package spare

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	// orderLife is how long spares are kept after the last task that wanted them.
	orderLife = time.Hour
	// maxMemory is for the agents of all spares together.
	maxMemory = 2 << 30
)

// Short names for the contract's states.
const (
	preparing = pb.SpareState_SPARE_STATE_PREPARING
	ready     = pb.SpareState_SPARE_STATE_READY
	failed    = pb.SpareState_SPARE_STATE_FAILED
)

// kind says which tasks a spare is for. The host redoes whatever else differs.
type kind struct{ repository, program string }

func kindOf(t *pb.Task) kind {
	agent := t.GetSpec().GetAgent()
	return kind{repository: t.GetSources()[0].GetRepository(), program: cmp.Or(agent.GetNpmPackage(), agent.GetCommandLine())}
}

// order is the wish for spares that are like the latest task of their kind.
type order struct {
	like             *pb.Task
	count            int
	notBefore, until time.Time
}

type spare struct {
	// task is as much of its task as can be known. It is replaced, and never changed.
	task    *pb.Task
	state   pb.SpareState
	until   time.Time
	memory  int64
	failure string
	// stopMaking returns once nothing more is done to make it.
	stopMaking func()
}

// plan decides which spares there should be. It does no I/O.
type plan struct {
	// orders are newest first, and spares oldest first.
	orders []*order
	spares []*spare
	// unwanted may still have something on the host.
	unwanted []*spare
	// claims counts the new tasks that have yet to say what the next spare should be like.
	claims int
}

func (p *plan) orderFor(k kind) *order {
	if i := slices.IndexFunc(p.orders, func(o *order) bool { return kindOf(o.like) == k }); i >= 0 {
		return p.orders[i]
	}
	return nil
}

// place replaces the order for a kind, and gives that kind's failures another chance.
func (p *plan) place(o *order) {
	k := kindOf(o.like)
	p.orders = slices.DeleteFunc(p.orders, func(other *order) bool { return kindOf(other.like) == k })
	p.orders = slices.Insert(p.orders, 0, o)
	p.spares = slices.DeleteFunc(p.spares, func(s *spare) bool { return s.state == failed && kindOf(s.task) == k })
}

// take returns a spare that is ready, which is then no longer the plan's, or nil.
func (p *plan) take(k kind, now time.Time) *spare {
	i := slices.IndexFunc(p.spares, func(s *spare) bool { return s.state == ready && kindOf(s.task) == k && now.Before(s.until) })
	if i < 0 {
		return nil
	}
	s := p.spares[i]
	p.spares = slices.Delete(p.spares, i, i+1)
	return s
}

// drop gives up the spares that match.
func (p *plan) drop(matches func(*spare) bool) {
	p.spares = slices.DeleteFunc(p.spares, func(s *spare) bool {
		isDropped := matches(s)
		if isDropped && s.state != failed {
			p.unwanted = append(p.unwanted, s)
		}
		return isDropped
	})
}

// fail gives a spare up. A record of it keeps its place, so that it is not made again and again.
func (p *plan) fail(s *spare, why string) {
	if i := slices.Index(p.spares, s); i >= 0 {
		p.spares[i] = &spare{task: s.task, state: failed, until: s.until, failure: why}
		p.unwanted = append(p.unwanted, s)
	}
}

// trim drops what is past a limit of age or number, and returns how many more of each kind are wanted.
// The newest orders get their spares first.
func (p *plan) trim(now time.Time) (missing map[kind]int) {
	p.orders = slices.DeleteFunc(p.orders, func(o *order) bool { return !now.Before(o.until) })
	missing = map[kind]int{}
	room := sources.MaxSpares
	for _, o := range p.orders {
		missing[kindOf(o.like)] = min(o.count, room)
		room -= min(o.count, room)
	}
	p.drop(func(s *spare) bool {
		k := kindOf(s.task)
		if missing[k] == 0 || !now.Before(s.until) {
			return true
		}
		missing[k]--
		return false
	})
	return missing
}

// trimMemory fails the largest spares until the rest fit.
func (p *plan) trimMemory() {
	for {
		var total int64
		for _, s := range p.spares {
			total += s.memory
		}
		if total <= maxMemory {
			return
		}
		largest := slices.MaxFunc(p.spares, func(a, b *spare) int { return cmp.Compare(a.memory, b.memory) })
		p.fail(largest, fmt.Sprintf("its agent held %s, and all spares together may hold %s", humanize.IBytes(uint64(largest.memory)), humanize.IBytes(maxMemory)))
	}
}

// due returns the order that a spare should be made for now, or nil.
func (p *plan) due(now time.Time) *order {
	missing := p.trim(now)
	for _, o := range p.orders {
		if missing[kindOf(o.like)] > 0 && !now.Before(o.notBefore) && p.claims == 0 {
			return o
		}
	}
	return nil
}
