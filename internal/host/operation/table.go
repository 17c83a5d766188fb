// Package operation runs a host's long work under ids that callers choose, so
// that a call can be repeated, or taken over, without the work being done twice.
package operation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/callers"
	"github.com/recoup/recoup/internal/model/ports"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// An ended owner is remembered for longer than a call that was already on its
// way could take to arrive.
const endedMemory = 10 * time.Minute

const restartNote = "The host was stopped in the middle of this, so it starts again."

var (
	errEnded    = apierr.New(apierr.OperationEnded, "the operation was cancelled")
	errStopping = apierr.New(apierr.Unavailable, "the host is stopping")
)

// Work is the body of an operation. It must return soon after ctx ends.
type Work[R proto.Message] func(ctx context.Context, op *Op) (R, error)

// Table holds the operations of one process.
type Table struct {
	dir     string
	findEnv func(id string) (environ.Env, error)

	mu       sync.Mutex
	owners   map[string]*owner
	ended    map[string]time.Time
	running  int
	stopping bool
}

type owner struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	work   sync.WaitGroup
	logs   map[string]*log
}

// NewTable returns a table that keeps its logs in dir.
func NewTable(dir string, findEnv func(id string) (environ.Env, error)) *Table {
	return &Table{dir: dir, findEnv: findEnv, owners: map[string]*owner{}, ended: map[string]time.Time{}}
}

// Serve starts the operation unless it has been started, and sends its progress
// and then its result. The end of ctx ends the sending, not the work.
func Serve[R proto.Message](ctx context.Context, t *Table, ref *hostv1.Operation, work Work[R], send func(*hostv1.Progress, R) error) error {
	l, _, err := t.attach(ctx, ref, func(ctx context.Context, op *Op) (proto.Message, error) { return work(ctx, op) })
	if err != nil {
		return err
	}
	var none R
	for cursor := ref.GetCursor(); ; {
		changed := l.changed.Next()
		p, err := l.read(cursor)
		switch {
		case err != nil:
			return err
		case len(p.activities) > 0:
			if err := send(&hostv1.Progress{Activities: p.activities, Cursor: p.cursor}, none); err != nil {
				return err
			}
		case p.end != nil && p.end.kind == kindResult:
			result, _ := none.ProtoReflect().New().Interface().(R)
			if err := proto.Unmarshal(p.end.body, result); err != nil {
				return err
			}
			return send(nil, result)
		case p.end != nil:
			return p.end.asError()
		case p.cursor == cursor:
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		cursor = p.cursor
	}
}

// Start is Serve for work that nobody follows. It reports whether this call began it.
func (t *Table) Start(ctx context.Context, ref *hostv1.Operation, work Work[proto.Message]) (started bool, err error) {
	_, started, err = t.attach(ctx, ref, work)
	return started, err
}

func (t *Table) attach(ctx context.Context, ref *hostv1.Operation, work Work[proto.Message]) (_ *log, started bool, _ error) {
	if err := errors.Join(ids.Check("operation.owner", ref.GetOwner()), ids.Check("operation.name", ref.GetName())); err != nil {
		return nil, false, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ended := t.ended[ref.GetOwner()]; ended {
		return nil, false, errEnded
	}
	if t.stopping {
		return nil, false, errStopping
	}
	o := t.owners[ref.GetOwner()]
	if o == nil {
		o = &owner{logs: map[string]*log{}}
		o.ctx, o.cancel = context.WithCancelCause(context.Background())
		t.owners[ref.GetOwner()] = o
	}
	if l := o.logs[ref.GetName()]; l != nil {
		return l, false, nil
	}
	path := filepath.Join(t.dir, ref.GetOwner(), ref.GetName()+logSuffix)
	l, err := openLog(path)
	if err != nil {
		return nil, false, err
	}
	if l.end == nil {
		env, err := t.findEnv(ref.GetEnvironmentId())
		if err != nil {
			l.abandon(err)
			if !l.inherited {
				_ = os.Remove(path) // Left there, it would only cause a needless note.
			}
			return nil, false, err
		}
		if ref.GetTaskId() != "" {
			env = env.With("RECOUP_TASK_ID=" + ref.GetTaskId())
		}
		taskEnv := callers.Extend(ports.With(env, ref.GetFirstPort()), ref.GetTaskId())
		env = callers.Extend(taskEnv, ref.GetOwner())
		op := &Op{Owner: ref.GetOwner(), Env: env, TaskEnv: taskEnv, Redactor: redact.New(env), log: l}
		if l.inherited {
			op.Notef(restartNote)
		}
		workCtx := trace.ContextWithSpanContext(o.ctx, trace.SpanContextFromContext(ctx))
		t.running++
		started = true
		o.work.Go(func() { t.run(workCtx, op, work) })
	}
	o.logs[ref.GetName()] = l
	return l, started, nil
}

func (t *Table) run(ctx context.Context, op *Op, work Work[proto.Message]) {
	result, err := func() (_ proto.Message, err error) {
		// The server's interceptor does not reach this goroutine.
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		return work(ctx, op)
	}()

	t.mu.Lock()
	t.running--
	t.mu.Unlock()
	switch {
	case err == nil:
		op.log.finish(result, nil)
	case ctx.Err() != nil:
		op.log.abandon(context.Cause(ctx))
	default:
		op.log.finish(nil, apierr.Safe(err, op.Redactor))
	}
}

// End stops an owner's work, waits for it and drops its logs.
func (t *Table) End(ownerID string) error {
	if err := ids.Check("owner", ownerID); err != nil {
		return err
	}
	t.mu.Lock()
	for id, at := range t.ended {
		if time.Since(at) > endedMemory {
			delete(t.ended, id)
		}
	}
	t.ended[ownerID] = time.Now()
	o := t.owners[ownerID]
	t.mu.Unlock()

	if o != nil {
		o.cancel(errEnded)
		o.work.Wait()
		t.mu.Lock()
		delete(t.owners, ownerID)
		t.mu.Unlock()
	}
	defer failpoint.Around("drop operations", ownerID)()
	return os.RemoveAll(filepath.Join(t.dir, ownerID))
}

// Busy reports whether any work is running.
func (t *Table) Busy() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.running > 0
}

// Close stops all work, and leaves its logs as a crash would.
func (t *Table) Close() {
	t.mu.Lock()
	t.stopping = true
	var owners []*owner
	for _, o := range t.owners {
		o.cancel(errStopping)
		owners = append(owners, o)
	}
	t.mu.Unlock()
	for _, o := range owners {
		o.work.Wait()
	}
}
