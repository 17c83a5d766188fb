// Package agents turns the name of an agent into what it takes to start one.
package agents

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Short names for the contract's traits.
const (
	OwnFileAccess  = commonv1.AgentTrait_AGENT_TRAIT_OWN_FILE_ACCESS
	TitleIsCommand = commonv1.AgentTrait_AGENT_TRAIT_TITLE_IS_COMMAND
	MovesOnLoad    = commonv1.AgentTrait_AGENT_TRAIT_MOVES_ON_LOAD
	ReportsCost    = commonv1.AgentTrait_AGENT_TRAIT_REPORTS_COST
	ReportsNoCost  = commonv1.AgentTrait_AGENT_TRAIT_REPORTS_NO_COST
	StartsEarly    = commonv1.AgentTrait_AGENT_TRAIT_STARTS_EARLY
)

// Has reports whether an agent has a trait.
func Has(agent *commonv1.Agent, trait commonv1.AgentTrait) bool {
	return slices.Contains(agent.GetTraits(), trait)
}

func npm(spec string) *commonv1.Agent_NpmPackage { return &commonv1.Agent_NpmPackage{NpmPackage: spec} }

// The modes and variables make an agent ask before it edits or runs something.
// Left alone, Claude, Codex and OpenCode decide for themselves.
var profiles = map[string]*commonv1.Agent{
	"claude": {
		Program: npm("@agentclientprotocol/claude-agent-acp@0.101.0"), Mode: "default", Traits: []commonv1.AgentTrait{MovesOnLoad, ReportsCost, StartsEarly},
		LoginHint: "Run `claude` and type /login, or set ANTHROPIC_API_KEY.",
	},
	"codex": {
		Program: npm("@agentclientprotocol/codex-acp@2.13.0"), Mode: "read-only", Traits: []commonv1.AgentTrait{MovesOnLoad, ReportsNoCost, StartsEarly},
		LoginHint: "Run `codex login`, or `npx @agentclientprotocol/codex-acp@2.13.0 login`.",
	},
	"gemini": {
		Program: npm("@google/gemini-cli@0.72.0"), Args: []string{"--acp"},
		LoginHint: "Run `gemini` and sign in, or set GEMINI_API_KEY.",
		// It cannot read a client's "no such file", and so could create none.
		Traits: []commonv1.AgentTrait{OwnFileAccess, TitleIsCommand, ReportsNoCost},
	},
	"opencode": {
		Program: npm("opencode-ai@1.19.5"), Args: []string{"acp"}, Traits: []commonv1.AgentTrait{ReportsCost},
		LoginHint:  "Run `opencode auth login`.",
		DefaultEnv: []string{`OPENCODE_PERMISSION={"edit":{"*":"ask"},"bash":{"*":"ask"},"webfetch":"ask"}`},
	},
}

// GoOn is the prompt for a turn that was cut off. Its own is never sent twice.
const GoOn = "Your last turn was cut off. Go on from where you were."

var titles = map[string]string{"claude": "Claude", "codex": "Codex", "gemini": "Gemini", "opencode": "OpenCode"}

// Title returns an agent's name for a sentence.
func Title(agent *commonv1.Agent) string {
	name := strings.TrimPrefix(strings.TrimPrefix(agent.GetName(), "cmd:"), "npm:")
	return cmp.Or(titles[strings.ToLower(name)], clip.Head(redact.New(nil).String(name), 40))
}

// nodeRanges has the engines.node of each built-in profile whose package declares it.
var nodeRanges = map[string]string{"claude": ">=22", "gemini": ">=20"}

// PinnedNodeRange returns the versions of Node.js that a built-in profile's package
// says it takes, so that they are known before it is installed.
func PinnedNodeRange(pkg Package) (wanted string, pinned bool) {
	for name, profile := range profiles {
		if profile.GetNpmPackage() == pkg.String() {
			return nodeRanges[name], true
		}
	}
	return "", false
}

// Profiles returns the names of the built-in profiles.
func Profiles() []string { return slices.Sorted(maps.Keys(profiles)) }

// Resolve returns a copy of an agent whose program is set and valid.
func Resolve(given *commonv1.Agent) (*commonv1.Agent, error) {
	agent := new(commonv1.Agent)
	if given.GetProgram() == nil {
		name := strings.TrimSpace(given.GetName())
		if profile, ok := profiles[strings.ToLower(name)]; ok {
			agent = proto.CloneOf(profile)
		} else if spec, ok := strings.CutPrefix(name, "npm:"); ok {
			agent.Program = npm(spec)
		} else if line, ok := strings.CutPrefix(name, "cmd:"); ok {
			agent.Program = &commonv1.Agent_CommandLine{CommandLine: line}
		} else {
			return nil, apierr.Invalid("there is no agent %q; choose %s, npm:PKG@VERSION or cmd:COMMAND", name, strings.Join(Profiles(), ", "))
		}
	}
	proto.Merge(agent, given)
	agent.Name = cmp.Or(agent.GetName(), agent.GetNpmPackage(), agent.GetCommandLine())

	if limit := agent.GetStallTimeout().AsDuration(); limit < 0 || limit > commands.MaxTimeout {
		return nil, apierr.Invalid("the limit on a stall must be between 0 and 24h")
	}
	if _, isNPM := agent.GetProgram().(*commonv1.Agent_NpmPackage); isNPM {
		_, err := ParsePackage(agent.GetNpmPackage())
		return agent, err
	}
	if strings.TrimSpace(agent.GetCommandLine()) == "" {
		return nil, apierr.Invalid("the agent has no command; write cmd:COMMAND")
	}
	return agent, nil
}

// Environment returns the variables that an agent gets, given its caller's.
func Environment(agent *commonv1.Agent, env environ.Env) environ.Env {
	env = env.Without(agent.GetUnsetEnv()...)
	for _, entry := range agent.GetDefaultEnv() {
		if name, _, _ := strings.Cut(entry, "="); env.Get(name) == "" {
			env = env.With(entry)
		}
	}
	return env
}

// Package is an exact, stable version of an npm package.
type Package struct {
	Name, Version string
}

// npm reads a name that ends in .tgz or .tar as a file, and one that begins
// with a dash as a flag. Its limit on a name's length is 214.
var (
	packageSpec = regexp.MustCompile(`^((?:@[a-z0-9][a-z0-9._-]*/)?[A-Za-z0-9][A-Za-z0-9._-]*)@((?:(?:0|[1-9][0-9]{0,14})\.){2}(?:0|[1-9][0-9]{0,14}))$`)
	archiveName = regexp.MustCompile(`(?i)\.(tgz|tar|tar\.gz)$`)
)

// ParsePackage reads name@1.2.3, and refuses all else that npm would take.
func ParsePackage(spec string) (Package, error) {
	match := packageSpec.FindStringSubmatch(spec)
	if match == nil || len(match[1]) > 214 || archiveName.MatchString(match[1]) {
		return Package{}, apierr.Invalid("%q is not an exact npm package; write it like name@1.2.3 or @scope/name@1.2.3, with no range, tag or prerelease", spec)
	}
	return Package{Name: match[1], Version: match[2]}, nil
}

func (p Package) String() string { return p.Name + "@" + p.Version }
