package hostclient

import (
	"context"
	"time"

	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// ReleaseReserve has the host free the space that it has set aside, if its disk is full,
// and reports whether it was. A host that does not answer is for the next call to report.
func (h *Host) ReleaseReserve(ctx context.Context) (wasFull bool) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, p := range h.processes {
		resp, _ := p.ReleaseReserve(ctx, &hostv1.ReleaseReserveRequest{})
		wasFull = wasFull || resp.GetDiskWasFull()
	}
	return wasFull
}
