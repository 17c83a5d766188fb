package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/rmtree"
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/internal/server/statedir"
	"github.com/recoup/recoup/internal/server/telemetry"
)

// Once runs recovery and the executor in this process, on state that stop removes.
func Once(ctx context.Context, definitions []service.Definition) (conn *grpc.ClientConn, stop func() error, err error) {
	home, err := statedir.Home()
	if err != nil {
		return nil, nil, err
	}
	dir, lock, err := claimSlot(filepath.Join(home, "once"))
	if err != nil {
		return nil, nil, err
	}
	release := func() error { return errors.Join(rmtree.Remove(context.WithoutCancel(ctx), dir), lock.Close()) }
	if err := rmtree.Remove(ctx, dir); err != nil {
		return nil, nil, errors.Join(err, release())
	}

	log := slog.New(slog.DiscardHandler)
	traces, err := telemetry.Start(ctx, "recoup", log)
	if err != nil {
		return nil, nil, errors.Join(err, release())
	}
	process, err := service.Open(ctx, dir, service.Config{}, log, service.Only(definitions, service.Recovery, service.Executor)...)
	if err != nil {
		return nil, nil, errors.Join(err, release())
	}
	stopServing := process.Background(ctx)
	return process.Conn(), func() error {
		defer telemetry.Flush(ctx, traces, log)
		return errors.Join(stopServing(), release())
	}, nil
}

// claimSlot takes the first numbered directory that nobody holds. Since the names
// are reused, the next command clears away a killed one's files and processes.
func claimSlot(parent string) (string, *flock.Flock, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	for n := 0; ; n++ {
		dir := filepath.Join(parent, strconv.Itoa(n))
		lock := flock.New(dir + ".lock")
		if locked, err := lock.TryLock(); locked || err != nil {
			return dir, lock, err
		}
	}
}
