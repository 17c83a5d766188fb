package daemon

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/server/service"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// dropPatience is how long a daemon that stops waits for its spares to go. Its next start removes the rest.
const dropPatience = 20 * time.Second

// spares are those of a daemon. A remote host's has no launch service, and so a nil client.
type spares struct{ client launchv1.SpareServiceClient }

func sparesOf(process *service.Process, config service.Config) spares {
	if !config.KeepSpares {
		return spares{}
	}
	return spares{launchv1.NewSpareServiceClient(process.Conn())}
}

func (s spares) list(ctx context.Context) []*launchv1.Spare {
	if s.client == nil {
		return nil
	}
	resp, _ := s.client.ListSpares(ctx, new(launchv1.ListSparesRequest)) // It fails only as the daemon stops.
	return resp.GetSpares()
}

// areKept reports whether an exit would cost any.
func (s spares) areKept(ctx context.Context) bool {
	return slices.ContainsFunc(s.list(ctx), func(spare *launchv1.Spare) bool { return spare.GetState() != launchv1.SpareState_SPARE_STATE_FAILED })
}

// dropAtEnd returns a context that ends after ctx, once the spares are gone. The services must answer until then.
func (s spares) dropAtEnd(ctx context.Context, log *slog.Logger) context.Context {
	if s.client == nil {
		return ctx
	}
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() {
		defer stopServing()
		limited, cancel := context.WithTimeout(serving, dropPatience)
		defer cancel()
		if _, err := s.client.DropSpares(limited, new(launchv1.DropSparesRequest)); err != nil {
			log.Warn("the spares are left for the next start to remove", "error", err)
		}
	})
	return serving
}
