package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const (
	// loadEvery is for what no task's event tells of: a run with no task, a removal, an age.
	loadEvery = 2 * time.Second
	// loadAtMost keeps twenty talking agents from redrawing a page all the time.
	loadAtMost = 300 * time.Millisecond
	loadLimit  = 15 * time.Second
)

// stream sends a page as a server-sent event whenever it has changed.
func (api API) stream(w http.ResponseWriter, r *http.Request, p page) {
	w.Header().Set("Content-Type", "text/event-stream")
	ctx, changed := r.Context(), make(chan struct{}, 1)
	go api.watch(ctx, changed)
	var sent []byte
	for {
		began := time.Now()
		f, err := load(r, p)
		html, renderErr := render(f)
		// The comment keeps a proxy from closing a quiet stream.
		event := ": the same\n\n"
		if rpc.Transient(err) {
			event, sent = "event: stale\ndata:\n\n", nil
		} else if !bytes.Equal(html, sent) {
			line, _ := json.Marshal(string(html))
			event, sent = fmt.Sprintf("data: %s\n\n", line), html
		}
		if _, err := fmt.Fprint(w, event); renderErr != nil || err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		// A page that is slow to make, such as a list of thousands, is made less often.
		next := time.Now().Add(max(loadAtMost, min(time.Since(began), loadEvery)))
		select {
		case <-changed:
		case <-time.After(loadEvery):
		case <-ctx.Done():
			return
		}
		time.Sleep(time.Until(next))
	}
}

var errStreamEnded = errors.New("the stream of events ended")

// watch signals each event of any task until ctx ends.
func (api API) watch(ctx context.Context, changed chan<- struct{}) {
	// Ignore the errors: the page's next load meets the same one, and reports it.
	_ = retry.Pauses{First: loadEvery, Longest: loadEvery}.Do(ctx, func() error {
		for range rpc.Messages(api.Launch.WatchEvents(ctx, &launchv1.WatchEventsRequest{})) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		return errStreamEnded
	})
}
