// Package host is what the executor and the materializer stand on: callers'
// variables, operations and child processes.
package host

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/gofrs/flock"
	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/sealed"
	"github.com/recoup/recoup/internal/server/diskspace"
	"github.com/recoup/recoup/internal/server/statedir"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// Host is shared by the host services of one process.
type Host struct {
	hostv1.UnimplementedHostServiceServer

	Environments *Environments
	Operations   *operation.Table
	Processes    *proc.Supervisor
	// Home is the state directory of the whole process, which holds the reserve of disk space.
	Home string

	lock *flock.Flock
}

// Settings are a process's choices for its host.
type Settings struct {
	// Secrets is the directory of its credentials, or empty.
	Secrets string
	// KeepVariables has callers' variables outlive the process. It is for a user's own daemon.
	KeepVariables bool
}

// Open takes over a state directory, and ends what its last owner left running.
func Open(dir string, settings Settings, log *slog.Logger) (*Host, error) {
	var store *sealed.Store
	if settings.KeepVariables {
		store = sealed.New(filepath.Join(dir, "variables"), statedir.Runtime)
	}
	envs, err := newEnvironments(settings.Secrets, store, log)
	if err != nil {
		return nil, err
	}
	lock, err := statedir.Lock(dir)
	if err != nil {
		return nil, err
	}
	return &Host{
		Environments: envs,
		Operations:   operation.NewTable(filepath.Join(dir, "operations"), envs.Find),
		Processes:    proc.NewSupervisor(dir),
		lock:         lock,
	}, nil
}

// Register adds HostService to a server.
func (h *Host) Register(s grpc.ServiceRegistrar) { hostv1.RegisterHostServiceServer(s, h) }

// Busy reports whether an operation is running.
func (h *Host) Busy() bool { return h.Operations.Busy() }

// Close stops every operation.
func (h *Host) Close() error {
	h.Operations.Close()
	return h.lock.Close()
}

// PutEnvironment implements HostService.
func (h *Host) PutEnvironment(_ context.Context, req *hostv1.PutEnvironmentRequest) (*hostv1.PutEnvironmentResponse, error) {
	missing, err := h.Environments.put(req)
	return &hostv1.PutEnvironmentResponse{MissingNames: missing}, err
}

// Redact implements HostService.
func (h *Host) Redact(_ context.Context, req *hostv1.RedactRequest) (*hostv1.RedactResponse, error) {
	env := h.Environments.FindOrOwn(req.GetEnvironmentId())
	return &hostv1.RedactResponse{Text: redact.New(env).String(req.GetText())}, nil
}

// EndOperations implements HostService.
func (h *Host) EndOperations(_ context.Context, req *hostv1.EndOperationsRequest) (*hostv1.EndOperationsResponse, error) {
	return &hostv1.EndOperationsResponse{}, h.Operations.End(req.GetOwner())
}

// ReleaseReserve implements HostService.
func (h *Host) ReleaseReserve(context.Context, *hostv1.ReleaseReserveRequest) (*hostv1.ReleaseReserveResponse, error) {
	return &hostv1.ReleaseReserveResponse{DiskWasFull: diskspace.ForRemoval.Release(h.Home)}, nil
}
