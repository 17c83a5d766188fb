package hostclient

import (
	"context"
	"errors"

	"google.golang.org/grpc"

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
