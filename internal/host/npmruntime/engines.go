package npmruntime

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/agents"
)

const viewTimeout = 15 * time.Second

// AskNodeRange asks the registry which versions of Node.js a package says it takes.
// The answer is empty for one that does not say. npm's cache is left as it is.
func (r *Runtimes) AskNodeRange(ctx context.Context, env environ.Env, pkg agents.Package) (string, error) {
	cache, err := r.procs.MkdirTemp("npm-view")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(cache)
	// A package's name and version hold nothing that a shell would expand.
	view := "npm view " + pkg.String() + " engines.node"
	out, err := r.npx(ctx, env, viewTimeout, "--workspaces=false", "--fetch-retries=0", "--cache="+cache, "-c", view)
	return strings.TrimSpace(out), asFault(err, pkg, 1)
}
