package drill

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// record is what the services say happened in a scene.
type record struct {
	run    *pb.Run
	ledger []*pb.LedgerEntry
	leases []*executorv1.Lease
	// trace is the spans that have the task's trace id.
	trace []sdktrace.ReadOnlySpan
	// payloads are the task, the run and all their events and spans, as bytes.
	payloads []byte
}

func (s *stage) collect(ctx context.Context, task *launchv1.Task, runID string) (*record, error) {
	r := &record{}
	keep := func(m proto.Message, err error) error {
		if err == nil {
			r.payloads, err = proto.MarshalOptions{}.MarshalAppend(r.payloads, m)
		}
		return err
	}
	for resp, err := range rpc.Messages(s.Launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: task.GetId()})) {
		if err := keep(resp, err); err != nil {
			return nil, err
		}
	}
	for resp, err := range rpc.Messages(s.Recovery.WatchRun(ctx, &pb.WatchRunRequest{RunId: runID})) {
		if err := keep(resp, err); err != nil {
			return nil, err
		}
		r.run = resp.GetRun()
		for _, event := range resp.GetEvents() {
			if entry := event.GetEntry(); entry != nil {
				r.ledger = append(r.ledger, entry)
			}
		}
	}
	for _, span := range s.settledSpans(ctx) {
		r.payloads = fmt.Append(r.payloads, span.Name(), span.Attributes(), span.Events(), span.Status())
		if strings.Contains(task.GetTraceparent(), span.SpanContext().TraceID().String()) {
			r.trace = append(r.trace, span)
		}
	}
	leases, err := s.workspace.ListLeases(ctx, &executorv1.ListLeasesRequest{})
	r.leases = leases.GetLeases()
	return r, err
}

func (r *record) index(t pb.Transition) int {
	return slices.IndexFunc(r.ledger, func(e *pb.LedgerEntry) bool { return e.GetTransition() == t })
}

func (r *record) entry(t pb.Transition) *pb.LedgerEntry {
	if i := r.index(t); i >= 0 {
		return r.ledger[i]
	}
	return nil
}

// inOrder reports whether all the transitions happened, in this order.
func (r *record) inOrder(transitions ...pb.Transition) bool {
	at := make([]int, len(transitions))
	for i, t := range transitions {
		at[i] = r.index(t)
	}
	return at[0] >= 0 && slices.IsSorted(at)
}

func (r *record) hasSpan(name string) bool {
	return slices.ContainsFunc(r.trace, func(s sdktrace.ReadOnlySpan) bool { return strings.Contains(s.Name(), name) })
}

var eightPhases = []string{"failure_classified", "freeze", "snapshot", "fix_proposal", "review", "apply", "thaw", "resume"}

func (r *record) sagaChecks() []verdict {
	var phases []string
	for _, entry := range r.ledger {
		phases = append(phases, enum.Name(entry.GetPhase()))
	}
	wanted := append([]string{"recoup.launch.", "recoup.materializer.", "recoup.executor.", "recoup.recovery."}, eightPhases...)
	return []verdict{
		{slices.Equal(slices.Compact(phases), eightPhases), "The fix's record, its ledger, has all eight phases in order."},
		{r.inOrder(pb.Transition_TRANSITION_FROZEN, pb.Transition_TRANSITION_SNAPSHOT_TAKEN), "The lock came before the snapshot."},
		r.reviewCheck(),
		{r.inOrder(pb.Transition_TRANSITION_APPLIED, pb.Transition_TRANSITION_THAWED) && len(r.leases) == 0, "The fix was applied before the worktree was unlocked, and no lock is left."},
		{!slices.ContainsFunc(wanted, func(name string) bool { return !r.hasSpan(name) }), "One trace covers the four services and the eight phases."},
	}
}

func (r *record) reviewCheck() verdict {
	return verdict{r.inOrder(pb.Transition_TRANSITION_REVIEWED, pb.Transition_TRANSITION_CONFIRMED, pb.Transition_TRANSITION_APPLIED), "Review and confirmation came before apply."}
}

func (r *record) escalationChecks() []verdict {
	return []verdict{
		{
			r.run.GetFailure().GetFailureClass() == pb.FailureClass_FAILURE_CLASS_PROVIDER_AUTH && r.run.GetState() == pb.RunState_RUN_STATE_ESCALATED,
			"Recovery classed it as provider_auth, and escalated.",
		},
		{r.index(pb.Transition_TRANSITION_FROZEN) < 0 && !r.hasSpan("freeze") && len(r.leases) == 0, "It took no lock."},
		{r.index(pb.Transition_TRANSITION_PROPOSED) < 0 && len(r.run.GetAttempts()) == 0, "It asked for no proposal."},
	}
}

// secretCheck wants to see the mask too, or a secret that was never printed would pass.
func (r *record) secretCheck(secret string) verdict {
	return verdict{
		!bytes.Contains(r.payloads, []byte(secret)) && bytes.Contains(r.payloads, []byte(redact.Mask)),
		"The secret was printed, and is in no event, ledger entry or span.",
	}
}
