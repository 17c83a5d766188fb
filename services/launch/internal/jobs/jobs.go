// Package jobs does the steps of a task's jobs. Each does its work on the host, where it can
// be repeated, and writes the result to the task. Their order is task.Next's to decide.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/control/driver"
	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/control/records"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// definition says how a step is done.
type definition struct {
	do func(context.Context, *step) error
	// untraced is for mere bookkeeping, and for a step that may wait for a person.
	untraced bool
	// mustSucceed is for a step whose error says nothing about the job. It is tried until it succeeds.
	mustSucceed bool
}

var steps = map[pb.JobStep]definition{
	task.StepTidy:       {do: tidy},
	task.StepHold:       {do: hold, untraced: true, mustSucceed: true},
	task.StepLease:      {do: onHost(lease)},
	task.StepAwaitLease: {do: onHost(awaitLease), untraced: true},
	task.StepRelease:    {do: release},
	task.StepFinish:     {do: finish, mustSucceed: true},

	task.StepWake:           {do: wake, untraced: true, mustSucceed: true},
	task.StepMaterialize:    {do: onHost(materialize)},
	task.StepOpenSession:    {do: onHost(openSession)},
	task.StepTurn:           {do: onHost(converse)},
	task.StepAwaitAnswer:    {do: onHost(converse), untraced: true},
	task.StepInspect:        {do: onHost(inspect)},
	task.StepGate:           {do: onHost(runGate)},
	task.StepStartRecovery:  {do: startRecovery, mustSucceed: true},
	task.StepFollowRecovery: {do: followRecovery, untraced: true, mustSucceed: true},
	task.StepCancelRecovery: {do: cancelRecovery, mustSucceed: true},

	task.StepPublish:      {do: onHost(publish)},
	task.StepStage:        {do: onHost(stage)},
	task.StepAdopt:        {do: onHost(adopt)},
	task.StepCheckRemoval: {do: onHost(checkRemoval)},
	task.StepRemove:       {do: onHost(remove)},

	task.StepCheckpoint: {do: onHost(checkpoint)},
	task.StepRefill:     {do: onHost(refill)},
	task.StepRewind:     {do: onHost(rewind)},

	task.StepPlanSync:     {do: onHost(planSync)},
	task.StepCopyConflict: {do: onHost(copyConflict)},
	task.StepApplySync:    {do: onHost(applySync)},
	task.StepAwaitLine:    {do: awaitLine, untraced: true, mustSucceed: true},
	task.StepLand:         {do: onHost(land)},
	task.StepAwaitTasks:   {do: awaitTasks, untraced: true},
	task.StepBaseGate:     {do: onHost(runBaseGate)},

	task.StepPoll:        {do: onHost(poll), untraced: true},
	task.StepRerunChecks: {do: onHost(rerunChecks)},
	task.StepReply:       {do: onHost(reply)},
	task.StepCommit:      {do: onHost(commit)},
}

// Runner starts the drivers of jobs.
type Runner struct {
	store    *store.Store
	hosts    *hostclient.Hosts
	recovery recoveryv1.RecoveryServiceClient
	// home is this process's state directory.
	home     string
	workflow *durable.Workflow[driver.Key]

	// TurnEnded is told of each task whose turn has ended. Set it before the engine starts.
	TurnEnded func(context.Context, *pb.Task)
}

// New registers the driver of jobs with an engine.
func New(engine *durable.Engine, tasks *store.Store, hosts *hostclient.Hosts, recovery recoveryv1.RecoveryServiceClient, home string) *Runner {
	r := &Runner{store: tasks, hosts: hosts, recovery: recovery, home: home}
	r.workflow = driver.Register(engine, "job", tasks, func(key driver.Key) driver.Work[*pb.Task, pb.JobStep] {
		return &work{Runner: r, taskID: key.Record, jobID: key.Job}
	})
	return r
}

// Start begins those of a task's jobs that can run, and have not begun. Call it after
// any change to the queue.
func (r *Runner) Start(t *pb.Task) (err error) {
	for _, job := range task.Runnable(t) {
		id := fmt.Sprintf("%s/%s/%d", task.KindName(job), t.GetId(), job.GetId())
		err = errors.Join(err, r.workflow.Start(id, t.GetTraceparent(), driver.Key{Record: t.GetId(), Job: job.GetId()}))
	}
	return err
}

// work is one job, as the driver sees it.
type work struct {
	*Runner
	taskID string
	jobID  int64
}

func (w *work) Next(t *pb.Task, now time.Time) task.Plan { return task.Next(t, w.jobID, now) }

func (w *work) Span(name pb.JobStep) string {
	if steps[name].untraced {
		return ""
	}
	return enum.Name(name)
}

func (w *work) Do(ctx context.Context, t *pb.Task, name pb.JobStep) (*pb.Task, error) {
	trace.SpanFromContext(ctx).SetAttributes(attribute.String("recoup.task_id", w.taskID), attribute.Int64("recoup.job_id", w.jobID))
	s := &step{work: w, host: w.hosts.Of(t.GetSpec().GetHost()), task: t, job: task.FindJob(t, w.jobID)}
	err := steps[name].do(ctx, s)
	return s.task, err
}

func (w *work) Fail(ctx context.Context, name pb.JobStep, cause error) (*pb.Task, error) {
	if steps[name].mustSucceed {
		return nil, cause
	}
	return w.store.ChangeJob(ctx, w.taskID, w.jobID, records.Mark{}, func(tx task.JobTx) { tx.Fail(name, cause, time.Now()) })
}

// Done starts the job that was waiting for this one.
func (w *work) Done(t *pb.Task) {
	// Ignore the error: the engine then starts all stored work again, as soon as it can.
	_ = w.Start(t)
}

// finish records how the job ended.
func finish(ctx context.Context, s *step) error {
	reviewIsOver := s.mayOfferReviewDone() && task.ReviewIsOver(s.task, s.host.PullRequests(ctx, s.task.GetSources(), s.environmentID()))
	err := s.change(ctx, func(tx task.JobTx) { tx.Done(reviewIsOver, time.Now()) })
	if err == nil && task.IsTurn(s.job) {
		s.TurnEnded(ctx, s.task)
	}
	return err
}

// mayOfferReviewDone spares the forge a question whose answer would change nothing.
func (s *step) mayOfferReviewDone() bool {
	ending := s.job.GetEnding()
	launchFailed := task.IsTurn(s.job) && ending.GetOutcome() == pb.JobOutcome_JOB_OUTCOME_FAILED && s.task.GetStage() == pb.Stage_STAGE_LAUNCH
	return launchFailed && s.task.GetSpec().GetTerminalStep() != "" && !hostclient.IsUnreachable(task.ErrorOf(ending))
}
