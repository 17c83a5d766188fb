package cli

import (
	"context"
	"os"
	"regexp"
	"slices"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/control/hostclient"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

var gitIdentity = regexp.MustCompile(`^(.*) <(.*)> `)

// nameIdentity sends who git takes the user for along, as --env would. Another
// host may not know them, and a fresh container never does.
func (a *app) nameIdentity(ctx context.Context, t *launchv1.Task) {
	dir := "."
	for _, source := range slices.Backward(t.GetSources()) {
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
			if !slices.Contains(a.env.GetNamed(), name) {
				a.env = hostclient.WithVariables(a.env, []string{name + "=" + value})
				a.env.Named = append(a.env.Named, name)
			}
		}
	}
}
