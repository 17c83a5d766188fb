// Package saga does the steps of a run. Each does its work on the host, where it can be
// repeated, and writes the result to the run. Their order is run.Next's to decide.
package saga

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/recoup/recoup/internal/control/driver"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
	"github.com/recoup/recoup/services/recovery/internal/store"
)

// definition says how a step is done.
type definition struct {
	do func(context.Context, *step) error
	// span is empty for a step that is mere bookkeeping.
	span  string
	phase pb.Phase
	// canBePutOff is for a step that does not wait for a host that is away.
	canBePutOff bool
}

var steps = map[run.Step]definition{
	run.StepClassify:     {do: classify, span: "failure_classified", phase: pb.Phase_PHASE_FAILURE_CLASSIFIED},
	run.StepFreeze:       {do: freeze, span: "freeze", phase: pb.Phase_PHASE_FREEZE},
	run.StepSnapshot:     {do: snapshot, span: "snapshot", phase: pb.Phase_PHASE_SNAPSHOT},
	run.StepRecheck:      {do: recheck, span: "recheck", phase: pb.Phase_PHASE_SNAPSHOT},
	run.StepStartAttempt: {do: startAttempt, phase: pb.Phase_PHASE_FIX_PROPOSAL},
	run.StepPropose:      {do: propose, span: "fix_proposal", phase: pb.Phase_PHASE_FIX_PROPOSAL},
	run.StepReview:       {do: guard, span: "review", phase: pb.Phase_PHASE_REVIEW},
	run.StepRehearse:     {do: rehearse, span: "rehearse", phase: pb.Phase_PHASE_REVIEW},
	run.StepSecondReview: {do: secondReview, span: "second_review", phase: pb.Phase_PHASE_REVIEW},
	run.StepSubmit:       {do: submit, span: "confirm", phase: pb.Phase_PHASE_REVIEW},
	run.StepExpire:       {do: expire, phase: pb.Phase_PHASE_REVIEW},
	run.StepWake:         {do: wake, phase: pb.Phase_PHASE_FIX_PROPOSAL},
	run.StepApply:        {do: apply, span: "apply", phase: pb.Phase_PHASE_APPLY},
	run.StepRerun:        {do: rerun, span: "rerun_gate", phase: pb.Phase_PHASE_APPLY},
	run.StepRollback:     {do: rollBack, span: "rollback", phase: pb.Phase_PHASE_APPLY},
	run.StepLastRollback: {do: lastRollBack, span: "rollback", phase: pb.Phase_PHASE_APPLY, canBePutOff: true},
	run.StepThaw:         {do: thaw, span: "thaw", phase: pb.Phase_PHASE_THAW, canBePutOff: true},
	run.StepResume:       {do: resume, span: "resume", phase: pb.Phase_PHASE_RESUME},
}

// Saga starts and resumes runs.
type Saga struct {
	workflow *durable.Workflow[driver.Key]
}

// New registers the driver of runs with an engine.
func New(engine *durable.Engine, runs *store.Store, hosts *hostclient.Hosts) *Saga {
	return &Saga{driver.Register(engine, "run", runs, func(key driver.Key) driver.Work[*pb.Run, run.Step] {
		return &work{store: runs, hosts: hosts, id: key.Record}
	})}
}

// Start begins a stored run, unless it has begun.
func (s *Saga) Start(r *pb.Run) error {
	if !run.HasWork(r) {
		return nil // Its workflow may have been forgotten.
	}
	return s.workflow.Start("run/"+r.GetAttemptId(), r.GetTraceparent(), driver.Key{Record: r.GetAttemptId()})
}

// work is one run, as the driver sees it.
type work struct {
	store *store.Store
	hosts *hostclient.Hosts
	id    string
	clock clock
}

func (w *work) Next(r *pb.Run, now time.Time) run.Plan { return run.Next(r, now) }

func (w *work) Span(name run.Step) string { return steps[name].span }

func (w *work) Do(ctx context.Context, r *pb.Run, name run.Step) (_ *pb.Run, err error) {
	def := steps[name]
	defer w.clock.add(def.phase, time.Now())
	s := &step{store: w.store, host: w.hosts.Of(r.GetTarget().GetHost()), name: name, run: r}
	trace.SpanFromContext(ctx).SetAttributes(attribute.String("recoup.run_id", w.id), attribute.Int("recoup.attempt", int(s.attempt())))
	if def.canBePutOff {
		err = s.host.WhileAnswering(ctx, func(ctx context.Context) error { return def.do(ctx, s) })
	} else {
		err = s.host.Persist(ctx, func() error { return def.do(ctx, s) })
	}
	if errors.Is(err, errTriesAgain) {
		err = nil
	}
	return s.run, err
}

func (w *work) Fail(ctx context.Context, name run.Step, cause error) (*pb.Run, error) {
	if name == run.StepResume {
		return nil, cause // It only writes to the database, and must be tried until it has.
	}
	return w.store.Change(ctx, w.id, records.Mark{}, func(tx *run.Tx) { tx.Fail(name, cause, time.Now()) })
}

func (w *work) Done(*pb.Run) { w.clock.report() }
