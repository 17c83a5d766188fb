package operation

import (
	"slices"
	"sync"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Recording keeps the activity of work that is done ahead, for the task that it turns out to be for.
type Recording struct {
	mu         sync.Mutex
	activities []*commonv1.Activity
}

// Recorded returns an Op like this one, whose activity is also kept.
func (o *Op) Recorded() (*Op, *Recording) {
	recorded := *o
	recorded.recording = new(Recording)
	return &recorded, recorded.recording
}

func (r *Recording) add(a *commonv1.Activity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.activities = append(r.activities, a)
}

// Activities returns what has been kept so far.
func (r *Recording) Activities() []*commonv1.Activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.activities)
}
