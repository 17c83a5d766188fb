package hostclient

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// response is a message of an operation's stream.
type response[Result any] interface {
	GetProgress() *hostv1.Progress
	GetResult() *Result
}

// Follow makes an operation's call, hands each batch of its progress to record,
// and returns its result. If the stream breaks, the work goes on: call again
// with the cursor that was recorded last.
func Follow[Req, Result any, Resp response[Result], Stream rpc.Stream[Resp]](
	ctx context.Context,
	call func(context.Context, Req, ...grpc.CallOption) (Stream, error),
	req Req,
	record func(context.Context, *hostv1.Progress) error,
) (*Result, error) {
	streamCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	var result *Result
	for resp, err := range rpc.Messages(call(streamCtx, req)) {
		if err != nil {
			return nil, err
		}
		if progress := resp.GetProgress(); progress != nil {
			if err := record(ctx, progress); err != nil {
				return nil, err
			}
		}
		result = resp.GetResult()
	}
	if result == nil {
		return nil, errors.New("the host ended an operation without a result")
	}
	return result, nil
}

// Ignore is the record function for progress that nobody needs.
func Ignore(context.Context, *hostv1.Progress) error { return nil }

func (h *Host) dialFailure() error {
	if !h.IsRemote() {
		return nil
	}
	return *h.link.failure.Load()
}

// IsOutOfReach reports whether work on a host failed for want of the host's answer.
func IsOutOfReach(err error) bool { return rpc.Transient(err) && !apierr.IsReplicas(err) }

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
		brief.patience = min(h.patience, 3*time.Second)
	}
	return &brief
}

// Persist calls work again while the host is out of reach or slow, as it is
// during a restart. One that stays out of reach is a host_unreachable fault.
func (h *Host) Persist(ctx context.Context, work func() error) error {
	patience := h.patience
	var outage time.Duration
	for delay := 50 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		began := time.Now()
		err := work()
		if !IsOutOfReach(err) || ctx.Err() != nil {
			return err
		}
		if _, lasting := errors.AsType[transport.LastingError](h.dialFailure()); lasting {
			return h.Explain(err)
		}
		// A call that lasted had reached the host, so this is a new outage.
		if took := time.Since(began); took > max(patience, time.Minute) || status.Code(err) == codes.DeadlineExceeded {
			outage = 0
		} else if outage += min(took, 3*time.Second) + delay; outage > patience {
			return h.Explain(err)
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}
