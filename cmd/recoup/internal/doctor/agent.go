package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/host/npmruntime"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/settings"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// profile checks an agent's install, and compares its engines with the version of Node.js.
func profile(ctx context.Context, runtimes *npmruntime.Runtimes, given *commonv1.Agent, node string) Finding {
	agent, err := agents.Resolve(given)
	if err != nil {
		return Finding{Found: err.Error(), Advice: "Give the profile an exact `npm` package or a `command`, in " + settings.Path() + "."}
	}
	pkg, err := agents.ParsePackage(agent.GetNpmPackage())
	if err != nil {
		return Finding{OK: true, Found: "is a command, with nothing to install"}
	}
	env := agents.Environment(agent, environ.Own())
	tree, err := runtimes.Inspect(ctx, env, pkg)
	if err != nil {
		return Finding{Found: apierr.From(err).Message, Advice: "Run `npx --offline -c 'node -v'` outside any project, and mend what npm reports."}
	}
	finding := describeTree(pkg, tree)
	if tree.Installed {
		return compareNode(finding, tree.NodeRange, node)
	}
	if wanted, pinned := agents.PinnedNodeRange(pkg); pinned {
		// Everybody has the built-in profiles, so one that was never used is no failure.
		finding = compareNode(finding, wanted, node)
		finding.OK = true
		return finding
	}
	wanted, err := runtimes.AskNodeRange(ctx, env, pkg)
	if err != nil {
		finding.Found += ". The registry did not say which Node.js it takes"
		return finding
	}
	return compareNode(finding, wanted, node)
}

func describeTree(pkg agents.Package, tree npmruntime.Condition) Finding {
	switch {
	case !tree.Installed:
		return Finding{OK: true, Found: pkg.String() + " is not installed yet; its first start does that"}
	case tree.Damage == nil:
		return Finding{OK: true, Found: pkg.String() + " is installed"}
	}
	advice := "Its next start heals that. To clear it now: recoup cache repair " + pkg.String()
	if tree.ScriptRemedy != "" {
		advice = "To let it run, " + tree.ScriptRemedy + ". Its next start then heals the install."
	}
	return Finding{Found: fmt.Sprintf("%s is damaged: %v", pkg, tree.Damage), Advice: advice}
}

// compareNode adds to a finding if the version of Node.js is not in the wanted range.
func compareNode(finding Finding, wanted, node string) Finding {
	if wanted == "" {
		return finding
	}
	fits, err := satisfies(node, wanted)
	switch {
	case err != nil:
		finding.Found += fmt.Sprintf(". It asks for Node.js %q, which cannot be compared with %s", wanted, node)
	case !fits:
		finding.OK = false
		finding.Found += fmt.Sprintf(". It asks for Node.js %s, and this is %s", wanted, node)
		finding.Advice = strings.TrimSpace("It may fail until you install a Node.js in that range. " + finding.Advice)
	}
	return finding
}

func satisfies(version, wanted string) (bool, error) {
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return false, err
	}
	parsed, err := semver.NewVersion(version)
	if err != nil {
		return false, err
	}
	constraint.IncludePrerelease = true // npm lets a nightly build of Node.js pass too.
	return constraint.Check(parsed), nil
}
