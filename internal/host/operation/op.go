package operation

import (
	"fmt"
	"io"
	"slices"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/server/metrics"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Op is a running operation, as its work sees it.
type Op struct {
	// Owner is the turn or run that the work is for.
	Owner string
	// Env is what the operation's child processes get.
	Env environ.Env
	// TaskEnv is Env without the owner's name, and so is the same for all of a task's work.
	TaskEnv environ.Env
	// Redactor knows Env's secrets.
	Redactor *redact.Redactor

	log *log
	// recording may be nil.
	recording *Recording
}

// Emit records an activity, which the caller must have redacted.
func (o *Op) Emit(a *commonv1.Activity) {
	o.log.addActivity(a)
	if o.recording != nil {
		o.recording.add(a)
	}
}

// Notef records a line of Recoup's own.
func (o *Op) Notef(format string, args ...any) {
	o.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Note{Note: o.Redactor.String(fmt.Sprintf(format, args...))}})
}

// Healf records a fault that the work got past by itself.
func (o *Op) Healf(kind commonv1.HealKind, format string, args ...any) {
	metrics.Healed(kind)
	o.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Heal{Heal: &commonv1.Heal{Kind: kind, Message: o.Redactor.String(fmt.Sprintf(format, args...))}}})
}

// Used records what an agent or a model has used since the last such record.
func (o *Op) Used(u *commonv1.Usage) {
	metrics.Used(u)
	o.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Usage{Usage: u}})
}

// Output returns a writer that records the first limit bytes of a command's
// redacted output.
func (o *Op) Output(limit int) io.Writer { return &outputWriter{op: o, left: limit} }

type outputWriter struct {
	op   *Op
	left int
}

func (w *outputWriter) Write(p []byte) (int, error) {
	if w.left < 0 {
		return len(p), nil
	}
	if n := min(len(p), w.left); n > 0 {
		w.op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Output{Output: slices.Clone(p[:n])}})
	}
	if w.left -= len(p); w.left < 0 {
		w.op.Notef("The output goes on; only its end will be kept.")
	}
	return len(p), nil
}

// PassPointOfNoReturn records, durably, that the work is about to do something
// that must not happen twice. If the host dies after this, the operation ends
// with ifInterrupted where it would else be run again.
func (o *Op) PassPointOfNoReturn(ifInterrupted error) error {
	return o.log.addPointOfNoReturn(ifInterrupted)
}
