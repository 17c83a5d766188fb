package hostclient

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/environ"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// EnvironmentID returns the id under which the host is to keep a caller's
// variables, or "" if they are just its own, which need no keeping.
func (h *Host) EnvironmentID(owner string, env *commonv1.Environment) string {
	switch {
	case env == nil || env.GetExtendsHost() && len(env.GetVariables()) == 0:
		return ""
	case h.IsRemote() && len(forRemote(env).GetVariables()) == 0:
		// They are only for ssh and for git at home, so no work need ever wait for them.
		return environ.OptionalPrefix + owner
	}
	return owner
}

// forRemote keeps what the caller has named, for a host that has variables of its own.
func forRemote(env *commonv1.Environment) *commonv1.Environment {
	if env == nil || env.GetExtendsHost() {
		return env
	}
	return &commonv1.Environment{ExtendsHost: true, Variables: slices.DeleteFunc(slices.Clone(env.GetVariables()), func(entry []byte) bool {
		name, _, _ := strings.Cut(string(entry), "=")
		return !slices.Contains(env.GetNamed(), name) && !strings.HasPrefix(name, environ.URLSecretPrefix)
	})}
}

// WithVariables returns an environment, which may be nil, with more NAME=value entries.
func WithVariables(env *commonv1.Environment, entries []string) *commonv1.Environment {
	if len(entries) == 0 {
		return env
	}
	more := &commonv1.Environment{ExtendsHost: env == nil}
	proto.Merge(more, env)
	for _, entry := range entries {
		more.Variables = append(more.Variables, []byte(entry))
	}
	return more
}

// Greet has a remote host be reached with a caller's own ssh or docker, and tried again at once.
func (h *Host) Greet(env *commonv1.Environment) {
	if !h.IsRemote() {
		return
	}
	var own environ.Env
	if !env.GetExtendsHost() && !h.namedOnly {
		for _, entry := range env.GetVariables() {
			own = append(own, string(entry))
		}
	}
	h.link.renew(own)
}

// PutEnvironment gives a caller's variables to each of the host's processes. With no id it does nothing.
func (h *Host) PutEnvironment(ctx context.Context, req *hostv1.PutEnvironmentRequest) error {
	_, err := h.put(ctx, req)
	return err
}

// SupplyEnvironment fills in variables that the host has lost, and returns the names that the new ones lack.
func (h *Host) SupplyEnvironment(ctx context.Context, id string, env *commonv1.Environment, validateOnly bool) (missing []string, _ error) {
	return h.put(ctx, &hostv1.PutEnvironmentRequest{EnvironmentId: id, Environment: env, KeepExisting: true, ValidateOnly: validateOnly})
}

func (h *Host) put(ctx context.Context, req *hostv1.PutEnvironmentRequest) (missing []string, _ error) {
	h.Greet(req.GetEnvironment())
	if req.GetEnvironmentId() == "" {
		return nil, nil
	}
	if h.IsRemote() {
		// What is missing at home is not missing from the work.
		if _, err := h.Home.put(ctx, req); err != nil || strings.HasPrefix(req.GetEnvironmentId(), environ.OptionalPrefix) {
			return nil, err
		}
		req = proto.CloneOf(req)
		req.Environment = forRemote(req.GetEnvironment())
	}
	for _, p := range h.processes {
		resp, err := p.PutEnvironment(ctx, req)
		if err != nil {
			return nil, err
		}
		missing = resp.GetMissingNames()
	}
	return missing, nil
}

// MissingNote tells whoever has supplied variables which ones the work now goes without.
func MissingNote(names []string) string {
	return "Warning: the variables that this work had are gone, and those that it goes on with lack: " + strings.Join(names, ", ")
}

// Redact masks, in what a person has typed, every value that was ever secret in an environment.
func (h *Host) Redact(ctx context.Context, environmentID, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	// All of a caller's variables are at home, and so a remote host that is away holds nothing up.
	resp, err := h.Home.processes[0].Redact(ctx, &hostv1.RedactRequest{EnvironmentId: environmentID, Text: text})
	if status.Code(err) == codes.Unimplemented {
		return text, nil
	}
	return resp.GetText(), err
}
