package monitor

import (
	"cmp"
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/keepgoing"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/model/usage"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// functions are for the templates. Text from outside goes through clean, or through
// reveal if a person is to approve it; html/template does the escaping.
var functions = template.FuncMap{
	"clean": view.Clean, "reveal": view.Reveal, "output": output, "sentence": sentence,
	"short": ids.Short, "name": enum.Name, "words": words, "ago": ago, "took": took,
	"command": func(c *commonv1.Command) string { return view.Reveal(commands.Redacted(c, nil)) },
	"ending":  commands.Ending, "passed": commands.Passed,
	"place": sources.Place, "realPath": sources.RealPath, "lastName": lastName,
	"request": view.Request, "finding": view.Finding, "purpose": view.ActionPurpose, "headline": headline,
	"taskBadge": taskBadge, "runBadge": runBadge, "agent": agentName, "files": proposedFiles, "hasGap": gap.Match,
	"offers": offers, "cause": view.Cause, "changed": view.Changed,
	"waits": view.Waits, "used": usage.Describe, "stint": view.Stint, "awaits": view.Awaits, "baseFacts": view.BaseFacts,
	"followFacts": view.FollowFacts, "covered": view.Covered, "markdown": markdown, "planOf": planOf, "editOf": editOf,
	"isWebAddress": isWebAddress, "gist": gist, "syncOutcome": syncOutcome, "bytes": func(text string) []byte { return []byte(text) },
	"in":     func(workspace string, entries []*entry) entriesIn { return entriesIn{workspace, entries} },
	"callIn": func(workspace string, call *commonv1.ToolCall) callIn { return callIn{workspace, call} },
}

// entriesIn and callIn are for the templates that show paths as seen from a workspace.
type (
	entriesIn struct {
		Workspace string
		Entries   []*entry
	}
	callIn struct {
		Workspace string
		Call      *commonv1.ToolCall
	}
)

var providersJSON = regexp.MustCompile(`:? *\(?\{".*\}\)?`)

// gist is a failure's message without the JSON that an agent has passed on from its provider.
func gist(message string) string { return sentence(providersJSON.ReplaceAllString(message, "")) }

// offers reports whether the server says that an action is open. A name that is no
// action's fails the page, where it would else only hide a button.
func offers(s attention.Subject, name string) (bool, error) {
	action, ok := enum.Parse[commonv1.Action](name)
	if !ok {
		return false, fmt.Errorf("there is no action %q", name)
	}
	return attention.Offers(s, action), nil
}

var headlines = map[commonv1.FailureCategory]string{
	apierr.Generic:            "The task could not go on",
	apierr.BaseBranchMissing:  "There is no base branch to use",
	apierr.DefaultUnresolved:  "The repository has no default branch",
	apierr.PRAlreadyClosed:    "The pull request has already ended",
	apierr.RemoteUnreachable:  "The remote does not answer",
	apierr.RemoteAuthFailed:   "The remote refused git's credentials",
	apierr.RepositoryEmpty:    "The repository has no commits",
	apierr.RepositoryUnusable: "Git cannot use the repository",
	apierr.BranchConflict:     "The branch is in use",
	apierr.SourceMissing:      "A repository or folder is missing",
	apierr.WorkspaceConflict:  "Something is in the workspace's way",
	apierr.SetupFailed:        "The set-up command failed",
	apierr.ToolMissing:        "A program is not installed",
	apierr.DiskFull:           "The disk is full",
	apierr.HostUnreachable:    "The host does not answer",
	apierr.NPMResolution:      "npm could not install the agent",
	apierr.RuntimePolicy:      "npm's settings forbid this agent",
	apierr.RuntimeStartup:     "The agent did not start",
	apierr.AgentAuthRequired:  "The agent needs you to log in",
	apierr.AgentRateLimited:   "The agent has reached a usage limit",
	apierr.ModelUnavailable:   "The agent does not offer that model",
	apierr.TurnFailed:         "The agent broke off",
	apierr.TurnInterrupted:    "A restart cut the turn off",
	apierr.BudgetExceeded:     "The budget is spent",
	apierr.GateFailed:         "The gate is still red",
	apierr.PublishFailed:      "The work could not be committed or pushed",
	apierr.DeadlineExceeded:   "The deadline passed",
	apierr.AgentNoCredit:      "The agent's account has no credit",
	apierr.AgentOverloaded:    "The agent's provider is overloaded",
	apierr.ConnectionLost:     "The agent lost its connection",
	apierr.ContextFull:        "The agent's context is full",
	apierr.ReplyCutOff:        "The agent's reply was cut off",
	apierr.ReplyBlocked:       "The agent's reply was blocked",
	apierr.MergeConflict:      "The work conflicts with its base",
	apierr.SyncRefused:        "Something is in the way",
	apierr.ChecksFailed:       "The pull request's checks are red",
	apierr.BaseRed:            "The base is red",
	apierr.GitUnfinished:      "A merge or the like is half done",
}

// headline also serves for a category that a later server has.
func headline(category commonv1.FailureCategory) string {
	return cmp.Or(headlines[category], headlines[apierr.Generic])
}

func words(e protoreflect.Enum) string { return capital(strings.ReplaceAll(enum.Name(e), "_", " ")) }

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// sentence makes one of a message, unless it begins with a path or a program's name.
func sentence(text string) string {
	text = view.Clean(text)
	if first, _, _ := strings.Cut(text, " "); !strings.ContainsAny(first, "/:._") && !strings.HasPrefix(first, "npm") && first != "git" {
		text = capital(text)
	}
	return text
}

// output leaves, of a line that a progress bar has redrawn, its last state.
func output(raw []byte) string {
	var b strings.Builder
	for line := range strings.Lines(string(raw)) {
		line = strings.TrimRight(line, "\r\n")
		b.WriteString(line[strings.LastIndexByte(line, '\r')+1:] + "\n")
	}
	return strings.TrimRight(view.Clean(b.String()), "\n")
}

func lastName(place string) string {
	place = strings.TrimSuffix(strings.TrimRight(place, `/\`), ".git")
	return place[strings.LastIndexAny(place, `/\:`)+1:]
}

// agentName is short also for a command line.
func agentName(t *launchv1.Task) string {
	name, _, _ := strings.Cut(cmp.Or(keepgoing.Fallback(t.GetSpec().GetKeepGoing(), t.GetTries()), t.GetSpec().GetAgent()).GetName(), " ")
	return name
}

// ago is coarse, so that a page changes seldom.
func ago(at *timestamppb.Timestamp) string {
	if time.Since(at.AsTime()) < time.Minute {
		return "just now"
	}
	return view.Age(at) + " ago"
}

func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}
