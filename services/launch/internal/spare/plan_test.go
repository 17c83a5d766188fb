package spare

import (
	"fmt"
	"strings"
	"testing"
	"time"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// planner plays the pool's part, with a clock of its own.
type planner struct {
	plan
	t   *testing.T
	now time.Time
}

func taskIn(repository string) *pb.Task {
	return &pb.Task{
		Sources: []*materializerv1.Source{{Repository: repository}},
		Spec:    &pb.TaskSpec{Agent: &commonv1.Agent{Program: &commonv1.Agent_CommandLine{CommandLine: "agent"}}},
	}
}

func (p *planner) order(repository string, count int) {
	p.place(&order{like: taskIn(repository), count: count, until: p.now.Add(orderLife)})
}

// settle makes all that is due, and compares the spares, and the number given up since the last call.
func (p *planner) settle(want string) {
	p.t.Helper()
	for o := p.due(p.now); o != nil; o = p.due(p.now) {
		p.spares = append(p.spares, &spare{task: o.like, state: ready, until: o.until})
	}
	var got []string
	for _, s := range p.spares {
		name := kindOf(s.task).repository
		if s.state == failed {
			name += "(failed)"
		}
		got = append(got, name)
	}
	got = append(got, fmt.Sprint("-", len(p.unwanted)))
	p.unwanted = nil
	if strings.Join(got, " ") != want {
		p.t.Errorf("the spares are %v, want %s", got, want)
	}
}

func TestTheNewestOrdersShareTheLimit(t *testing.T) {
	p := &planner{t: t}
	p.order("a", 3)
	p.settle("a a a -0")
	p.order("b", 2)
	p.settle("a a b b -1")
	p.order("b", 0)
	p.settle("a a a -2")
}

func TestSparesEndAnHourAfterTheirOrder(t *testing.T) {
	p := &planner{t: t}
	p.order("a", 1)
	p.settle("a -0")
	p.now = p.now.Add(orderLife - time.Minute)
	p.order("a", 1)
	p.settle("a -0")

	p.now = p.now.Add(time.Minute)
	if p.take(kindOf(taskIn("a")), p.now) != nil {
		t.Error("a task has got a spare that is too old")
	}
	p.settle("a -1")
	p.now = p.now.Add(orderLife)
	p.settle("-1")
}

func TestASpareThatIsTooLargeIsNotMadeAgainUntilATaskAsks(t *testing.T) {
	p := &planner{t: t}
	p.order("a", 1)
	p.order("b", 1)
	p.settle("b a -0")
	p.spares[0].memory, p.spares[1].memory = maxMemory/2, maxMemory/2+1
	p.trimMemory()
	p.settle("b a(failed) -1")
	if p.take(kindOf(taskIn("a")), p.now) != nil {
		t.Error("a task has got a spare that has failed")
	}
	p.order("a", 1)
	p.settle("b a -0")
}
