// Package hostclient is how the control plane reaches a host.
package hostclient

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Local is the address of the host that a service was started with.
const Local = "local"

// Host is the services of one host.
type Host struct {
	// Materializer is nil for a caller that has no business with it.
	Materializer materializerv1.MaterializerServiceClient
	Sessions     executorv1.SessionServiceClient
	Commands     executorv1.CommandServiceClient
	Workspace    executorv1.WorkspaceServiceClient
	Patches      executorv1.PatchServiceClient

	// patience is how long it may stay out of reach before work on it fails.
	patience  time.Duration
	processes []hostv1.HostServiceClient
}

// Hosts finds a host by the address that a task or run has stored.
type Hosts struct {
	local *Host
}

// New returns the hosts of a service. materializer may be nil.
func New(executor, materializer *grpc.ClientConn, patience time.Duration) *Hosts {
	h := &Host{
		patience:  patience,
		Sessions:  executorv1.NewSessionServiceClient(executor),
		Commands:  executorv1.NewCommandServiceClient(executor),
		Workspace: executorv1.NewWorkspaceServiceClient(executor),
		Patches:   executorv1.NewPatchServiceClient(executor),
		processes: []hostv1.HostServiceClient{hostv1.NewHostServiceClient(executor)},
	}
	if materializer != nil {
		h.Materializer = materializerv1.NewMaterializerServiceClient(materializer)
		if materializer != executor {
			h.processes = append(h.processes, hostv1.NewHostServiceClient(materializer))
		}
	}
	return &Hosts{local: h}
}

// Dial returns the host at an address. The empty address is Local.
func (h *Hosts) Dial(address string) (*Host, error) {
	if !slices.Contains([]string{"", Local}, address) {
		return nil, apierr.Invalid("there is no host %q; leave the host out to use the local one", address)
	}
	return h.local, nil
}

// IsHostsOwn reports whether an environment is just the host's, which needs no
// keeping and cannot be lost.
func IsHostsOwn(env *commonv1.Environment) bool {
	return env == nil || env.GetExtendsHost() && len(env.GetVariables()) == 0
}

// WithVariables returns an environment, which may be nil, with more NAME=value entries.
func WithVariables(env *commonv1.Environment, entries []string) *commonv1.Environment {
	if len(entries) == 0 {
		return env
	}
	more := &commonv1.Environment{ExtendsHost: env == nil || env.GetExtendsHost(), Variables: slices.Clone(env.GetVariables())}
	for _, entry := range entries {
		more.Variables = append(more.Variables, []byte(entry))
	}
	return more
}

// PullRequests returns those that are relevant to some sources. A look-up that
// fails gives none, which never passes for "closed".
func (h *Host) PullRequests(ctx context.Context, sources []*materializerv1.Source, environmentID string) []*materializerv1.PullRequest {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	resp, _ := h.Materializer.FindPullRequests(ctx, &materializerv1.FindPullRequestsRequest{Sources: sources, EnvironmentId: environmentID})
	return resp.GetPullRequests()
}

// PutEnvironment gives a caller's variables to each of the host's processes.
func (h *Host) PutEnvironment(ctx context.Context, req *hostv1.PutEnvironmentRequest) error {
	for _, p := range h.processes {
		if _, err := p.PutEnvironment(ctx, req); err != nil {
			return err
		}
	}
	return nil
}

// EndOperations stops all that an owner has running on the host, and waits for it.
func (h *Host) EndOperations(ctx context.Context, owner string) error {
	for _, p := range h.processes {
		if _, err := p.EndOperations(ctx, &hostv1.EndOperationsRequest{Owner: owner}); err != nil {
			return err
		}
	}
	return nil
}
