package fence

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/recoup/recoup/internal/model/apierr"
)

// incoming returns what a server sees of a call that carries the token.
func incoming(ctx context.Context, token Token) context.Context {
	sent, _ := metadata.FromOutgoingContext(token.On(ctx))
	return metadata.NewIncomingContext(ctx, sent)
}

func TestOnlyAnEarlierEpochOfTheSameWorkflowIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		for i, call := range []struct {
			after  time.Duration
			token  Token
			fenced bool
		}{
			{token: Token{Workflow: "a", Epoch: 2}},
			{token: Token{Workflow: "a", Epoch: 2}},
			{token: Token{Workflow: "a", Epoch: 1}, fenced: true},
			{token: Token{Workflow: "b", Epoch: 1}},
			{token: Token{}},
			{token: Token{Workflow: "a", Epoch: 3}},
			// Another workflow's call sweeps the table.
			{after: retention - time.Hour, token: Token{Workflow: "b", Epoch: 1}},
			{token: Token{Workflow: "a", Epoch: 2}, fenced: true},
			{after: 2 * time.Hour, token: Token{Workflow: "b", Epoch: 1}},
			{token: Token{Workflow: "a", Epoch: 2}},
		} {
			time.Sleep(call.after) // The clock is the test's own.
			err := table.Admit(incoming(t.Context(), call.token))
			if call.fenced && !apierr.Is(err, apierr.Fenced) || !call.fenced && err != nil {
				t.Errorf("call %d, with %+v, gave %v", i, call.token, err)
			}
		}
	})
}

func TestAMalformedHeaderIsInvalid(t *testing.T) {
	for _, value := range []string{"", "7", "seven a"} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(header, value))
		if err := new(Table).Admit(ctx); !apierr.Is(err, apierr.InvalidArgument) {
			t.Errorf("%q gave %v", value, err)
		}
	}
}
