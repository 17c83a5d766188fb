// Package fence keeps a replica whose work has been taken over from going on with it.
package fence

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/recoup/recoup/internal/model/apierr"
)

const header = "recoup-epoch"

// Token is one replica's hold on one workflow. The zero Token fences nothing.
type Token struct {
	Replica, Workflow string
	Epoch             int64
}

type key struct{}

// On returns a context whose calls and transactions carry the token.
func (t Token) On(ctx context.Context) context.Context {
	if t == (Token{}) {
		return ctx
	}
	return metadata.AppendToOutgoingContext(context.WithValue(ctx, key{}, t), header, fmt.Sprint(t.Epoch, " ", t.Workflow))
}

// From returns a context's token.
func From(ctx context.Context) Token {
	t, _ := ctx.Value(key{}).(Token)
	return t
}

// retention is how long a workflow's epoch is kept after its last call. A replica
// that wakes up learns within a second that it is out, so only the calls that it
// had in hand are left to refuse.
const retention = 24 * time.Hour

// Table is the latest epoch that a server has seen for each workflow. The zero value is ready to use.
type Table struct {
	mu     sync.Mutex
	latest map[string]lastCall
	swept  time.Time
}

type lastCall struct {
	epoch int64
	at    time.Time
}

// Admit refuses an incoming call whose workflow has had a later epoch.
func (t *Table) Admit(ctx context.Context) error {
	values := metadata.ValueFromIncomingContext(ctx, header)
	if len(values) == 0 {
		return nil
	}
	var token Token
	if _, err := fmt.Sscan(values[0], &token.Epoch, &token.Workflow); err != nil || len(token.Workflow) > 256 {
		return apierr.Invalid("the header %s must be an epoch and a workflow's id", header)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest := t.latest[token.Workflow].epoch; token.Epoch < latest {
		return apierr.New(apierr.Fenced, "%s has been taken over: its epoch is %d, not %d", token.Workflow, latest, token.Epoch)
	}
	now := time.Now()
	if t.latest == nil {
		t.latest = map[string]lastCall{}
	} else if now.Sub(t.swept) > time.Hour {
		t.swept = now
		maps.DeleteFunc(t.latest, func(_ string, s lastCall) bool { return now.Sub(s.at) > retention })
	}
	t.latest[token.Workflow] = lastCall{token.Epoch, now}
	return nil
}
