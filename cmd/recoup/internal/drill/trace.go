package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
)

// settledSpans waits for the open spans: the last step's ends just after its
// work can be seen.
func (s *stage) settledSpans(ctx context.Context) []sdktrace.ReadOnlySpan {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for len(s.spans.Ended()) < len(s.spans.Started()) && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return s.spans.Ended()
}

// showTrace prints spans as a tree. A call has a span at each end, and only the
// server's is shown; the host's bookkeeping is left out.
func showTrace(out *view.View, spans []sdktrace.ReadOnlySpan) {
	if len(spans) == 0 {
		return
	}
	slices.SortFunc(spans, func(a, b sdktrace.ReadOnlySpan) int { return a.StartTime().Compare(b.StartTime()) })
	var children func(parent trace.SpanID) []sdktrace.ReadOnlySpan
	children = func(parent trace.SpanID) (found []sdktrace.ReadOnlySpan) {
		for _, span := range spans {
			switch {
			case span.Parent().SpanID() != parent, strings.HasPrefix(span.Name(), "recoup.host."):
			case span.SpanKind() == trace.SpanKindClient:
				found = append(found, children(span.SpanContext().SpanID())...)
			default:
				found = append(found, span)
			}
		}
		return found
	}

	var rows [][]string
	var add func(span sdktrace.ReadOnlySpan, branch, trunk string)
	add = func(span sdktrace.ReadOnlySpan, branch, trunk string) {
		rows = append(rows, []string{branch + label(span.Name()), millis(span.StartTime().Sub(spans[0].StartTime())), millis(span.EndTime().Sub(span.StartTime()))})
		below := children(span.SpanContext().SpanID())
		for i, child := range below {
			if i < len(below)-1 {
				add(child, trunk+"├─ ", trunk+"│  ")
			} else {
				add(child, trunk+"└─ ", trunk+"   ")
			}
		}
	}
	for _, root := range children(trace.SpanID{}) {
		add(root, "", "")
	}
	out.Headingf("Trace %s", spans[0].SpanContext().TraceID())
	out.Table("  ", []string{"SPAN", "   START", "    TOOK"}, rows)
}

// label shortens "recoup.executor.v1.PatchService/ApplyPatch" to "executor.ApplyPatch".
func label(name string) string {
	service, method, isCall := strings.Cut(strings.TrimPrefix(name, "recoup."), "/")
	if !isCall {
		return name
	}
	service, _, _ = strings.Cut(service, ".")
	return service + "." + method
}

func millis(d time.Duration) string { return fmt.Sprintf("%5d ms", d.Milliseconds()) }
