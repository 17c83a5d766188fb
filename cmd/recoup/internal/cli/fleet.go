package cli

import (
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/enum"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// fleetOptions are for those who run many tasks.
type fleetOptions struct {
	labels              []string
	deadline, retention string
}

func (o *fleetOptions) define(flags *pflag.FlagSet) {
	flags.StringArrayVar(&o.labels, "label", nil, "label the task `KEY=VALUE`, to list it by")
	flags.StringVar(&o.deadline, "deadline", "", "stop the task at `TIME`: 30m from now, or 2030-01-31T17:00:00Z")
	flags.StringVar(&o.retention, "retention", "", "remove the task after `DURATION` at rest, such as 72h, unless that would lose work")
}

func (o *fleetOptions) addFleet(spec *launchv1.TaskSpec) (err error) {
	if after, err := time.ParseDuration(o.deadline); err == nil {
		spec.Deadline = timestamppb.New(time.Now().Add(after))
	} else if at, err := time.Parse(time.RFC3339, o.deadline); err == nil {
		spec.Deadline = timestamppb.New(at)
	}
	if o.deadline != "" && !spec.GetDeadline().AsTime().After(time.Now()) {
		return usage("--deadline %s must be a time to come, such as 30m or 2030-01-31T17:00:00Z", o.deadline)
	}
	if o.retention != "" {
		retention, err := time.ParseDuration(o.retention)
		if err != nil {
			return usage("--retention %s must be a duration in hours, minutes or seconds, such as 72h", o.retention)
		}
		spec.Retention = durationpb.New(retention)
	}
	spec.Labels, err = parseLabels(o.labels)
	return err
}

func parseLabels(given []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, label := range given {
		key, value, ok := strings.Cut(label, "=")
		if _, twice := labels[key]; !ok || twice {
			return nil, usage("--label %s must be KEY=VALUE, and each key may come once", label)
		}
		labels[key] = value
	}
	return labels, nil
}

func parseStates(given []string) (states []launchv1.TaskState, _ error) {
	for _, name := range given {
		state, ok := enum.Parse[launchv1.TaskState](name)
		if !ok {
			return nil, usage("there is no state %q; choose from %s", name, strings.Join(enum.Names[launchv1.TaskState](), ", "))
		}
		states = append(states, state)
	}
	return states, nil
}
