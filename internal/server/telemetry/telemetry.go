// Package telemetry sets up traces and logs, and carries a trace across restarts.
package telemetry

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/exporters/autoexport"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/server/buildinfo"
)

// Start installs the process's tracer provider. Spans leave the process only if
// the standard OTEL_* variables name an exporter or an endpoint.
func Start(ctx context.Context, serviceName string, log *slog.Logger, extra ...sdktrace.SpanProcessor) (*sdktrace.TracerProvider, error) {
	res, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", serviceName), attribute.String("service.version", buildinfo.Version())),
		resource.WithFromEnv(),
	)
	if err != nil {
		log.WarnContext(ctx, "OTEL_RESOURCE_ATTRIBUTES is malformed, and only part of it applies", "error", err)
	}
	options := []sdktrace.TracerProviderOption{sdktrace.WithResource(res)}
	if exportWanted() {
		exporter, err := autoexport.NewSpanExporter(ctx)
		if err != nil {
			return nil, err
		}
		options = append(options, sdktrace.WithBatcher(exporter))
	}
	for _, processor := range extra {
		options = append(options, sdktrace.WithSpanProcessor(processor))
	}
	provider := sdktrace.NewTracerProvider(options...)
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("telemetry", "error", err) }))
	return provider, nil
}

// Flush exports the last spans, without letting a dead collector hold up the exit.
func Flush(ctx context.Context, provider *sdktrace.TracerProvider, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if err := provider.Shutdown(ctx); err != nil {
		log.WarnContext(ctx, "the last spans were not exported", "error", err)
	}
}

func exportWanted() bool {
	return os.Getenv("OTEL_SDK_DISABLED") != "true" && slices.ContainsFunc(
		[]string{"OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"},
		func(name string) bool { return os.Getenv(name) != "" })
}

// Span opens a span of Recoup's own.
func Span(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	return otel.Tracer("github.com/recoup/recoup").Start(ctx, name, trace.WithAttributes(attributes...))
}

// Traceparent returns the current span as text to store.
func Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier.Get("traceparent")
}

// Under makes a stored span the parent of those that ctx opens.
func Under(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
}

// Untraced returns a context whose calls record no span, here or on a server.
func Untraced(ctx context.Context) context.Context {
	return trace.ContextWithSpanContext(ctx, trace.SpanContextFromContext(ctx).WithTraceFlags(0))
}

// NewLogger returns a logger of redacted JSON lines that carry their trace's id.
func NewLogger(out io.Writer, level slog.Level) *slog.Logger {
	out = redacting{out: out, redactor: redact.New(withJSONForms(os.Environ()))}
	return slog.New(withTrace{slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})})
}

// withJSONForms adds each variable as a log line would spell it. The redactor sees
// the finished line, where a secret's quotes, backslashes and newlines are escaped.
func withJSONForms(env []string) []string {
	all := slices.Clone(env)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(strings.TrimSpace(value)) // Any string can be encoded.
		escaped := strings.TrimSuffix(strings.TrimPrefix(quoted.String(), `"`), "\"\n")
		if escaped != value {
			all = append(all, name+"="+escaped)
		}
	}
	return all
}

// redacting relies on slog's writing one whole record at a time.
type redacting struct {
	out      io.Writer
	redactor *redact.Redactor
}

func (r redacting) Write(line []byte) (int, error) {
	_, err := r.out.Write(r.redactor.Bytes(line))
	return len(line), err
}

type withTrace struct{ slog.Handler }

func (h withTrace) Handle(ctx context.Context, r slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		r.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, r)
}

func (h withTrace) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withTrace{h.Handler.WithAttrs(attrs)}
}

func (h withTrace) WithGroup(name string) slog.Handler { return withTrace{h.Handler.WithGroup(name)} }
