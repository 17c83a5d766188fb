package cli

import (
	"context"
	"os"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/control/hostclient"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

var gitIdentity = regexp.MustCompile(`^(.*) <(.*)> `)

func commitsByItself(spec *launchv1.TaskSpec) bool { return spec.GetLand() || spec.GetPublish() }

// renewedEnvironment returns the variables for a task's next turn. On another host, those that
// --env names replace all that the task had, so a task that commits needs its author named again.
func (a *app) renewedEnvironment(ctx context.Context, id string) *commonv1.Environment {
	if len(a.env.GetNamed()) == 0 {
		return a.env
	}
	// Ignore the error: the call that takes the variables looks the task up again, and reports it.
	resp, _ := a.launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id})
	t := resp.GetTask()
	if !commitsByItself(t.GetSpec()) && t.GetFollow() == nil {
		return a.env
	}
	return a.withIdentity(ctx, t.GetSpec().GetHost(), t.GetSources())
}

// withIdentity returns the variables for work that commits on a host. For another host they name
// who git takes the user for, as --env would. It may not know them, and a fresh container never does.
func (a *app) withIdentity(ctx context.Context, host string, sources []*materializerv1.Source) *commonv1.Environment {
	if host == "" || host == hostclient.Local {
		return a.env
	}
	env, dir := proto.CloneOf(a.env), "."
	for _, source := range slices.Backward(sources) {
		if _, err := os.Stat(source.GetRepository()); err == nil {
			dir = source.GetRepository()
		}
	}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		// If git could only guess here, the host's own settings are left to say.
		said, _ := environ.Command(ctx, "git", "-C", dir, "-c", "user.useConfigOnly=true", "var", role+"_IDENT").Output()
		who := gitIdentity.FindStringSubmatch(string(said))
		if who == nil {
			continue
		}
		for name, value := range map[string]string{role + "_NAME": who[1], role + "_EMAIL": who[2]} {
			if !slices.Contains(env.GetNamed(), name) {
				env = hostclient.WithVariables(env, []string{name + "=" + value})
				env.Named = append(env.Named, name)
			}
		}
	}
	return env
}
