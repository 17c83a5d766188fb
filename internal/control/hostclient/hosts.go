// Package hostclient is how the control plane reaches a host.
package hostclient

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/control/transport"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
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
	Transfer     materializerv1.TransferServiceClient
	Merge        materializerv1.MergeServiceClient
	Forge        materializerv1.ForgeServiceClient
	Sessions     executorv1.SessionServiceClient
	Cache        executorv1.CacheServiceClient
	Commands     executorv1.CommandServiceClient
	Workspace    executorv1.WorkspaceServiceClient
	Patches      executorv1.PatchServiceClient
	Checkpoints  executorv1.CheckpointServiceClient

	// Home is the host that has the caller's own repositories: this one, unless it is remote.
	Home *Host

	// patience is how long it may stay out of reach before work on it fails.
	patience  time.Duration
	processes []process
	// link is nil unless the host is remote.
	link *link
	// namedOnly keeps a caller's variables from the server's own ssh and docker.
	namedOnly bool
}

// process is one of a host's one or two programs.
type process struct {
	hostv1.HostServiceClient
	health grpc_health_v1.HealthClient
}

func newProcess(conn grpc.ClientConnInterface) process {
	return process{hostv1.NewHostServiceClient(conn), grpc_health_v1.NewHealthClient(conn)}
}

func newHost(executor, materializer grpc.ClientConnInterface, patience time.Duration) *Host {
	h := &Host{
		Sessions:    executorv1.NewSessionServiceClient(executor),
		Cache:       executorv1.NewCacheServiceClient(executor),
		Commands:    executorv1.NewCommandServiceClient(executor),
		Workspace:   executorv1.NewWorkspaceServiceClient(executor),
		Patches:     executorv1.NewPatchServiceClient(executor),
		Checkpoints: executorv1.NewCheckpointServiceClient(executor),
		patience:    patience,
		processes:   []process{newProcess(executor)},
	}
	h.Home = h
	if materializer != nil {
		h.Materializer, h.Transfer = materializerv1.NewMaterializerServiceClient(materializer), materializerv1.NewTransferServiceClient(materializer)
		h.Merge, h.Forge = materializerv1.NewMergeServiceClient(materializer), materializerv1.NewForgeServiceClient(materializer)
		if materializer != executor {
			h.processes = append(h.processes, newProcess(materializer))
		}
	}
	return h
}

// IsRemote reports whether the host has none of the caller's files.
func (h *Host) IsRemote() bool { return h.link != nil }

// HolderOf returns the host that has a source's repository, or its mirror of a URL.
func (h *Host) HolderOf(source *materializerv1.Source) *Host {
	if sources.IsURL(source.GetRepository()) {
		return h
	}
	return h.Home
}

// EndOperations stops all that an owner has running for the host, and waits for it.
func (h *Host) EndOperations(ctx context.Context, owner string) error {
	if h.IsRemote() {
		if err := h.Home.EndOperations(ctx, owner); err != nil {
			return err
		}
	}
	for _, p := range h.processes {
		if _, err := p.EndOperations(ctx, &hostv1.EndOperationsRequest{Owner: owner}); err != nil {
			return err
		}
	}
	return nil
}

// PullRequests returns those that are relevant to some sources. A look-up that
// fails gives none, which never passes for "closed".
func (h *Host) PullRequests(ctx context.Context, sources []*materializerv1.Source, environmentID string) []*materializerv1.PullRequest {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	resp, _ := h.Home.Materializer.FindPullRequests(ctx, &materializerv1.FindPullRequestsRequest{Sources: sources, EnvironmentId: environmentID})
	return resp.GetPullRequests()
}

// Settings say which hosts a process may reach.
type Settings struct {
	// Named are the operator's addresses, by name.
	Named map[string]string
	// NamedOnly is set on a shared server, where an address would let any caller use its keys.
	NamedOnly bool
	// Pool, if set, takes the place of every other host.
	Pool *Pool
	// Patience is how long a host may stay out of reach.
	Patience time.Duration
}

// Hosts finds a host by the address that a task or run has stored.
type Hosts struct {
	local    *Host
	links    *Links
	settings Settings
}

// New returns the hosts of a service. materializer may be nil, and with a pool both are.
func New(executor, materializer *grpc.ClientConn, links *Links, settings Settings) *Hosts {
	local := newHost(executor, nil, settings.Patience)
	if materializer != nil {
		local = newHost(executor, materializer, settings.Patience)
	}
	return &Hosts{local: local, links: links, settings: settings}
}

// Pool returns the pool, or nil.
func (h *Hosts) Pool() *Pool { return h.settings.Pool }

// Place returns the address to store for a new task on a host that is in no pool.
func (h *Hosts) Place(name, taskID string) (string, error) {
	if name = cmp.Or(name, Local); name == Local {
		return name, nil
	}
	address, err := h.parse(name, taskID)
	if address.IsImage() {
		name += "#" + taskID
	}
	return name, err
}

func (h *Hosts) parse(name, instance string) (transport.Address, error) {
	if address, ok := h.settings.Named[name]; ok {
		return transport.Parse(address, instance)
	} else if h.settings.NamedOnly || !transport.IsAddress(name) {
		names := append([]string{Local}, slices.Sorted(maps.Keys(h.settings.Named))...)
		if !h.settings.NamedOnly {
			names = append(names, "ssh://HOST", "docker://CONTAINER", "and those under `hosts` in the settings file")
		}
		return transport.Address{}, apierr.Invalid("this server has no such host; its hosts are %s", strings.Join(names, ", "))
	}
	return transport.Parse(name, instance)
}

// Dial returns the host at an address that a caller gave. It connects on first use.
func (h *Hosts) Dial(stored string) (*Host, error) {
	if pool := h.settings.Pool; pool != nil {
		conn, err := pool.conn(stored)
		if err != nil {
			return nil, err
		}
		return newHost(conn, conn, h.settings.Patience), nil
	}
	if stored == "" || stored == Local {
		return h.local, nil
	}
	name, instance, _ := strings.Cut(stored, "#")
	address, err := h.parse(name, instance)
	if err != nil {
		return nil, err
	}
	if address.IsImage() && ids.Check("", instance) != nil {
		return nil, apierr.Invalid("that host makes a container for each task; name the task")
	}
	l, err := h.links.get(stored, address)
	if err != nil {
		return nil, err
	}
	host := newHost(l.conn, l.conn, h.settings.Patience)
	host.link, host.Home, host.namedOnly = l, h.local, h.settings.NamedOnly
	return host, nil
}
