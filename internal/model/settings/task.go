package settings

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// TaskRequest is what a person chose for a new task.
type TaskRequest struct {
	// Sources is by default the HEAD of the checkout in the working directory.
	Sources   SourcesRequest
	Agent     AgentRequest
	Policy    PolicyRequest
	KeepGoing KeepGoingRequest

	// Directory is the folder of the first source to work in.
	Directory *string
	// Gate runs after each turn. An empty one turns the file's off.
	Gate *string
	// Host is an address, or a name from the file or the server.
	Host *string
	// AllowedSources are the paths and URLs that the agent may attach.
	AllowedSources []string
	// Labels are each written KEY=VALUE.
	Labels []string
	// Deadline is a duration from now, or a time in RFC 3339.
	Deadline string
	// Retention is a duration.
	Retention *string
	// Budget is in dollars, with or without their sign.
	Budget string

	// RedBase is fix, accept or stop.
	RedBase *string
	// Spare turns spares on or off, whatever the file says.
	Spare *bool

	// These are as in the contract.
	Publish, Draft, UntilMerged, Automatic, Land bool
	After                                        []string
}

// Task returns the request that starts a task. The caller adds its id, the prompt and the environment.
func (r Resolver) Task(ctx context.Context, req TaskRequest) (*launchv1.StartTaskRequest, error) {
	if len(req.Sources.Repositories)+len(req.Sources.Folders) == 0 && req.Sources.PullRequest == "" {
		req.Sources.Repositories = []string{".#" + sources.Head}
	}
	all, err := r.Sources(ctx, req.Sources)
	if err != nil {
		return nil, err
	}
	place := sources.Place(all[0])
	if req.Directory != nil {
		if place, err = r.setDirectory(ctx, all[0], *req.Directory); err != nil {
			return nil, err
		}
	}
	defaults := r.Defaults(ctx, place)
	spec, err := r.spec(req, defaults)
	if err != nil {
		return nil, err
	}
	isLocal := spec.GetHost() == "" || spec.GetHost() == "local"
	spec.Spares = spares(req.Spare, defaults.Spares, isLocal && len(all) == 1 && !sources.IsLink(all[0]))
	return &launchv1.StartTaskRequest{Sources: all, Spec: spec, Automatic: req.Automatic}, nil
}

func (r Resolver) spec(req TaskRequest, defaults Defaults) (spec *launchv1.TaskSpec, err error) {
	host := cmp.Or(text(req.Host, "RECOUP_HOST"), defaults.Host)
	spec = &launchv1.TaskSpec{TerminalStep: "done", Publish: req.Publish, Draft: req.Draft, Land: req.Land, After: req.After, Host: r.File.HostAddress(host)}
	if spec.Deadline, err = parseDeadline(req.Deadline, time.Now()); err != nil {
		return nil, err
	}
	if spec.Retention, err = parseRetention(text(req.Retention, "RECOUP_RETENTION")); err != nil {
		return nil, err
	}
	if spec.Labels, err = ParseLabels(req.Labels); err != nil {
		return nil, err
	}
	if spec.AllowedSources, err = r.allowedSources(req.AllowedSources); err != nil {
		return nil, err
	}
	agent, err := r.File.agentWorker(req.Agent, defaults)
	if err != nil {
		return nil, err
	}
	spec.Agent, spec.Permissions = agent.GetAgent(), agent.GetPermissions()
	if spec.KeepGoing, err = r.File.keepGoing(req.KeepGoing, defaults, spec.GetAgent()); err != nil {
		return nil, err
	}
	if spec.BudgetUsd, err = ParseBudget(req.Budget); err != nil {
		return nil, err
	}

	if name := cmp.Or(text(req.RedBase, "RECOUP_RED_BASE"), defaults.RedBase); name != "" {
		var isKnown bool
		if spec.RedBase, isKnown = enum.Parse[launchv1.RedBase](name); !isKnown {
			return nil, invalid(FieldRedBase, "--red-base takes fix, accept or stop, not %q", name)
		}
	}

	if req.UntilMerged {
		if spec.UntilMerged, err = untilMerged(defaults, req.Policy.AutoConfirm); err != nil {
			return nil, err
		}
	}

	switch gate := commandLine(req.Gate, "RECOUP_GATE", defaults.Gate); {
	case gate != "":
		if spec.Gate, err = req.Policy.completeGate(&commonv1.Command{Line: gate}); err != nil {
			return nil, err
		}
	case req.Land, req.UntilMerged: // A fixer may still have conflicts to resolve, or checks to fix.
	case req.Policy.namesWorker():
		return nil, invalid(FieldGate, "a fixer or a reviewer is for a red gate, and there is none; give --gate too")
	default:
		return spec, nil
	}
	spec.Recovery, err = r.File.policy(req.Policy, agent)
	return spec, err
}

// allowedSources resolves each path's links, since what an agent asks for is compared with it.
func (r Resolver) allowedSources(given []string) (allowed []string, _ error) {
	for _, place := range given {
		if sources.IsURL(place) {
			allowed = append(allowed, place)
			continue
		}
		path, err := Abs(r.Disk, place)
		if err == nil {
			path, err = r.Disk.Canonical(path)
		}
		if err != nil {
			return nil, invalid(FieldAllowSource, "--allow-source %s must be a directory or a URL: %v", place, err)
		}
		if !r.Disk.Exists(path) {
			return nil, invalid(FieldAllowSource, "--allow-source %s must be a directory or a URL: there is no %s", place, path)
		}
		allowed = append(allowed, path)
	}
	return allowed, nil
}

func parseDeadline(given string, now time.Time) (*timestamppb.Timestamp, error) {
	if given == "" {
		return nil, nil
	}
	at, _ := time.Parse(time.RFC3339, given) // What does not parse is the zero time, which has passed.
	if after, err := time.ParseDuration(given); err == nil {
		at = now.Add(after)
	}
	if !at.After(now) {
		return nil, invalid(FieldDeadline, "--deadline %s must be a time to come, such as 30m or 2030-01-31T17:00:00Z", given)
	}
	return timestamppb.New(at), nil
}

func parseRetention(given string) (*durationpb.Duration, error) {
	if given == "" {
		return nil, nil
	}
	retention, err := time.ParseDuration(given)
	if err != nil {
		return nil, invalid(FieldRetention, "--retention %s must be a duration in hours, minutes or seconds, such as 72h", given)
	}
	return durationpb.New(retention), nil
}

// ParseBudget reads an amount of dollars. The empty one is no budget, and gives 0.
func ParseBudget(given string) (float64, error) {
	if given == "" {
		return 0, nil
	}
	usd, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(given), "$"), 64)
	if err != nil || usd == 0 || usage.CheckBudget(usd) != nil {
		return 0, invalid(FieldBudget, "--budget %s must be an amount of dollars above 0, such as 5 or 0.50", given)
	}
	return usd, nil
}

// ParseLabels reads labels that are each written KEY=VALUE.
func ParseLabels(given []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range given {
		key, value, ok := strings.Cut(label, "=")
		if _, twice := labels[key]; !ok || twice {
			return nil, invalid(FieldLabel, "--label %s must be KEY=VALUE, and each key may come once", label)
		}
		labels[key] = value
	}
	return labels, nil
}
