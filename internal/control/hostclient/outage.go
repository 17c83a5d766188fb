package hostclient

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
)

const (
	// briefPatience outlasts a dropped connection, and is as long as a person should be kept waiting.
	briefPatience = 3 * time.Second
	// pingEvery is longer than most calls take, so those cost no ping.
	pingEvery = 500 * time.Millisecond
)

func (h *Host) dialFailure() error {
	if !h.IsRemote() {
		return nil
	}
	return *h.link.failure.Load()
}

// IsOutOfReach reports whether a call to a host failed for want of the host's answer.
func IsOutOfReach(err error) bool { return rpc.Transient(err) && !apierr.IsReplicas(err) }

// IsUnreachable reports whether an error is the fault that Explain makes of that.
func IsUnreachable(err error) bool {
	return err != nil && apierr.From(err).Fault.GetCategory() == apierr.HostUnreachable
}

// Explain turns gRPC's word that the host is out of reach into a fault that says why.
func (h *Host) Explain(err error) error {
	switch cause := h.dialFailure(); {
	case !IsOutOfReach(err):
		return err
	case apierr.Is(cause, apierr.Faulted):
		return apierr.From(cause)
	}
	return apierr.Fault(apierr.HostUnreachable, []byte(err.Error()), "the host does not answer; check that its services are running")
}

// Impatient returns the host for work that has nothing there to wait for.
func (h *Host) Impatient() *Host {
	brief := *h
	if h.IsRemote() {
		brief.patience = min(h.patience, briefPatience)
	}
	return &brief
}

// Persist calls work again while the host is out of reach or slow, as it is
// during a restart. One that stays out of reach is a host_unreachable fault.
func (h *Host) Persist(ctx context.Context, work func() error) error {
	var outage time.Duration
	lastEnded := time.Now()
	return retry.Pauses{First: 50 * time.Millisecond, Longest: time.Second}.Do(ctx, func() error {
		paused, began := time.Since(lastEnded), time.Now()
		err := work()
		lastEnded = time.Now()
		if !IsOutOfReach(err) || ctx.Err() != nil {
			return retry.Stop(err)
		}
		took := time.Since(began)
		outage += paused + min(took, briefPatience)
		if took > max(h.patience, time.Minute) || status.Code(err) == codes.DeadlineExceeded {
			outage = 0 // A call that lasted had reached the host, so this is a new outage.
		}
		_, isLasting := errors.AsType[transport.LastingError](h.dialFailure())
		if isLasting || outage > h.patience {
			return retry.Stop(h.Explain(err))
		}
		return err
	})
}

// Ping returns a host_unreachable fault unless each of the host's processes answers within a few seconds.
func (h *Host) Ping(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, briefPatience)
	defer cancel()
	for _, p := range h.processes {
		if _, err := p.health.Check(limited, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true)); err != nil {
			return h.Explain(err)
		}
	}
	return nil
}

// WhileAnswering is Persist for work that can be put off, and that a person may be waiting
// for. The work may take any time, but it ends as soon as the host fails a Ping.
func (h *Host) WhileAnswering(ctx context.Context, work func(context.Context) error) error {
	answering, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for {
			select {
			case <-answering.Done():
				return
			case <-time.After(pingEvery):
			}
			if err := h.Ping(answering); IsUnreachable(err) {
				cancel(err)
			}
		}
	}()
	err := h.Persist(answering, func() error { return work(answering) })
	if err != nil && ctx.Err() == nil && answering.Err() != nil {
		return context.Cause(answering)
	}
	return err
}
