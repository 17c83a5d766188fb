// Package metrics is what Recoup counts for Prometheus. Each thing is counted in
// the one process where it happens, so a sum over processes is the fleet's.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recoup/recoup/internal/base/enum"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func counter(name, help, label string) *prometheus.CounterVec {
	return promauto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
}

var (
	launches   = counter("recoup_launches_total", "Launches, by the category of their failure, or ok.", "category")
	heals      = counter("recoup_heals_total", "Faults that Recoup got past by itself.", "kind")
	runs       = counter("recoup_runs_total", "Recovery runs that have ended.", "outcome")
	tokens     = counter("recoup_tokens_total", "Tokens that agents and models have reported, fixers included.", "kind")
	cost       = promauto.NewCounter(prometheus.CounterOpts{Name: "recoup_cost_usd_total", Help: "What agents and models have reported that they cost."})
	unreported = counter("recoup_usage_unreported_total", "Turns whose tokens, or whose cost, were not reported in full.", "figure")
	phases     = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "recoup_phase_duration_seconds", Help: "The time that a run's phases take, without waits for a person.",
		Buckets: prometheus.ExponentialBuckets(0.01, 4, 10),
	}, []string{"phase"})
)

// Launched counts a launch that brought its agent up.
func Launched() { launches.WithLabelValues("ok").Inc() }

// LaunchFailed counts one that did not.
func LaunchFailed(category commonv1.FailureCategory) {
	launches.WithLabelValues(enum.Name(category)).Inc()
}

// Healed counts a heal.
func Healed(kind commonv1.HealKind) { heals.WithLabelValues(enum.Name(kind)).Inc() }

// Used counts what an agent or a model has reported.
func Used(u *commonv1.Usage) {
	if t := u.GetTokens(); t != nil {
		for kind, n := range map[string]int64{"input": t.GetInput(), "output": t.GetOutput(), "cache_read": t.GetCacheRead(), "cache_write": t.GetCacheWrite()} {
			tokens.WithLabelValues(kind).Add(float64(max(n, 0)))
		}
	}
	cost.Add(max(u.GetCostUsd(), 0))
	if u.GetTokensIncomplete() {
		unreported.WithLabelValues("tokens").Inc()
	}
	if u.GetCostIncomplete() {
		unreported.WithLabelValues("cost").Inc()
	}
}

// RunEnded counts a run.
func RunEnded(outcome recoveryv1.Outcome) { runs.WithLabelValues(enum.Name(outcome)).Inc() }

// PhaseTook records a phase's time.
func PhaseTook(phase recoveryv1.Phase, took time.Duration) {
	phases.WithLabelValues(enum.Name(phase)).Observe(took.Seconds())
}

// Gauges are the figures that are read from a process's services at each scrape.
type Gauges struct{ registry *prometheus.Registry }

// NewGauges returns none yet.
func NewGauges() Gauges { return Gauges{prometheus.NewRegistry()} }

// OfHost adds an executor's.
func (g Gauges) OfHost(freezes, queued func() int) {
	add := func(name, help string, read func() int) {
		promauto.With(g.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	add("recoup_freezes_held", "Freezes in force on this host.", freezes)
	add("recoup_queue_length", "Turns that wait for this host's limit of agents.", queued)
}

// Handler serves the gauges, and all else that the process has counted.
func (g Gauges) Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, g.registry}, promhttp.HandlerOpts{})
}
