package cli

import (
	"context"
	"os"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/server/diskspace"
	"github.com/recoup/recoup/internal/server/rpc"
	"github.com/recoup/recoup/internal/server/statedir"
)

const diskCheckEvery = time.Second

const fullDiskAdvice = "Work waits until there is room. Free some space, or remove a task with `recoup task rm ID --force`."

// watchOwnDisk announces a full disk under the user's state directory.
func (a *app) watchOwnDisk(ctx context.Context) {
	home, err := statedir.Path()
	if err != nil {
		return // The command says so itself, if it needs the directory.
	}
	a.watchDisk(ctx, "The disk is full under "+home+".", func(context.Context) bool { return diskspace.IsFull(home) })
}

// watchServersDisk announces a full disk under a server's state directory.
func (a *app) watchServersDisk(ctx context.Context, address string, conn *grpc.ClientConn) {
	a.watchDisk(ctx, "The disk is full on the server "+address+".", func(ctx context.Context) bool { return rpc.DiskIsFull(ctx, conn) })
}

// watchDisk says once that a disk is full, whether it is so now or fills up before the command
// ends. No event could say it: recording one is just what the services can no longer do.
func (a *app) watchDisk(ctx context.Context, announcement string, isFull func(context.Context) bool) {
	announceIfFull := func() (announced bool) {
		limited, cancel := context.WithTimeout(ctx, diskCheckEvery)
		defer cancel()
		if !isFull(limited) {
			return false
		}
		// The command's own view is not safe to use from another goroutine.
		view.New(os.Stderr).Checkf(false, "%s %s", announcement, fullDiskAdvice)
		return true
	}
	if !a.hasReader || announceIfFull() {
		return
	}
	a.diskWatchers.Go(func() {
		for ending := false; !ending; {
			select {
			case <-time.After(diskCheckEvery):
			case <-a.ending:
				ending = true
			}
			if announceIfFull() {
				return
			}
		}
	})
}
