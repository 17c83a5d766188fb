package telemetry

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
)

func TestALogLineHasItsStoredTraceAndNoSecret(t *testing.T) {
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	const stored = "00-" + traceID + "-b7ad6b7169203331-01"
	ctx := Under(t.Context(), stored)
	if got := Traceparent(ctx); got != stored {
		t.Errorf("the trace would be stored again as %q", got)
	}
	for _, secret := range []string{"hunter2-hunter2", `hunter2"hunter2\hunter2`, "hunter2<&>\nhunter2\n"} {
		t.Setenv("API_TOKEN", secret)
		var out strings.Builder
		NewLogger(&out, slog.LevelInfo).With("early", secret).InfoContext(ctx, "saw "+secret)
		var line struct {
			TraceID string `json:"trace_id"`
		}
		err := json.Unmarshal([]byte(out.String()), &line)
		if err != nil || line.TraceID != traceID || strings.Contains(out.String(), "hunter2") {
			t.Errorf("the line is %s (%v)", out.String(), err)
		}
	}
}

func TestSpansLeaveOnlyWhenAsked(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	for _, test := range []struct {
		exporter, disabled string
		want               bool
	}{
		{"", "", false},
		{"console", "", true},
		{"console", "true", false},
	} {
		t.Setenv("OTEL_TRACES_EXPORTER", test.exporter)
		t.Setenv("OTEL_SDK_DISABLED", test.disabled)
		if got := exportWanted(); got != test.want {
			t.Errorf("%+v gave %v", test, got)
		}
	}
}
