package monitor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/model/sources"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const maxOffered = 20

// The fields of the form that are no flags of the command line.
const (
	fieldPrompt settings.Field = "prompt"
	fieldBase   settings.Field = "base"
	fieldAfter  settings.Field = "after"
	fieldFinish settings.Field = "finish"
)

// foldedFields are under "More options".
var foldedFields = []settings.Field{settings.FieldModel, settings.FieldPermissions, settings.FieldBudget, fieldAfter, fieldFinish}

// startPage is the form for a new task.
type startPage struct {
	api API

	// Typed is what has been sent, and Mistakes what is wrong with it, by field.
	Typed    url.Values
	Mistakes map[string]string
	// IsUnfolded is set if a rarer option has been chosen.
	IsUnfolded   bool
	Repositories []offer
	Agents       []string
	Others       []*launchv1.Task
	// Usual is what the settings give where the form is left empty.
	Usual offer
}

// offer is a repository, with what the settings have for it.
type offer struct{ Place, Agent, Gate string }

func (p *startPage) load(ctx context.Context) (frame, error) {
	resolver, err := p.api.Settings()
	if err != nil {
		return frame{}, err
	}
	recent, err := p.api.Launch.ListTasks(ctx, new(launchv1.ListTasksRequest))
	if err != nil {
		return frame{}, err
	}
	p.Others, p.Agents = recent.GetTasks(), slices.Concat(agents.Profiles(), slices.Sorted(maps.Keys(resolver.File.Agents)))
	places := []string{resolver.Disk.Top(ctx, ".")}
	for _, t := range recent.GetTasks() {
		for _, source := range t.GetSources() {
			places = append(places, source.GetRepository())
		}
	}
	places = append(places, resolver.ConfiguredRepositories(ctx)...)
	offerFor := func(place string) offer {
		agent, gate := resolver.Usual(ctx, place)
		return offer{Place: place, Agent: agent, Gate: gate}
	}
	for _, place := range places {
		isOffered := slices.ContainsFunc(p.Repositories, func(o offer) bool { return o.Place == place })
		if place != "" && !isOffered && len(p.Repositories) < maxOffered {
			p.Repositories = append(p.Repositories, offerFor(place))
		}
	}
	if p.Typed == nil {
		p.Typed = url.Values{"request": {ids.New()}}
		if len(p.Repositories) > 0 {
			p.Typed.Set("repo", p.Repositories[0].Place)
		}
	}
	p.Usual = offerFor(p.Typed.Get("repo"))
	p.IsUnfolded = slices.ContainsFunc(foldedFields, func(field settings.Field) bool { return p.Typed.Get(string(field)) != "" })
	return frame{Template: "start", Title: "New task"}, nil
}

// field is one of the form's fields, for its template.
type field struct{ Name, Value, Mistake string }

// Field returns the one that has a name.
func (p *startPage) Field(name string) field {
	return field{Name: name, Value: p.Typed.Get(name), Mistake: p.Mistakes[name]}
}

// serveStart starts a task, or shows the form again with what was typed.
func (api API) serveStart(w http.ResponseWriter, r *http.Request) {
	var t *launchv1.Task
	f, err := readForm(r)
	if err == nil {
		t, err = api.startTask(context.WithoutCancel(r.Context()), f)
	}
	if err == nil {
		http.Redirect(w, r, "/tasks/"+t.GetId(), http.StatusSeeOther)
		return
	}
	p := &startPage{api: api, Typed: f.Values, Mistakes: map[string]string{}}
	blamed := "form"
	shown := slices.Concat(foldedFields, []settings.Field{fieldPrompt, fieldBase, settings.FieldRepository, settings.FieldAgent, settings.FieldGate})
	if mistake, ok := errors.AsType[*settings.FieldError](err); ok && slices.Contains(shown, mistake.Field) {
		blamed = string(mistake.Field)
	}
	p.Mistakes[blamed] = strings.Replace(apierr.From(err).Message, "--"+blamed+" ", "the "+blamed+" ", 1) // Here it is no flag.
	page, loadErr := load(r, p)
	if loadErr != nil { // What was typed is kept even while Recoup does not answer.
		page = frame{Template: "start", Title: "New task", Page: p, CanWrite: true}
	}
	write(w, statusOf(apierr.From(err)), page)
}

func mistakeIn(field settings.Field, format string, args ...any) error {
	return &settings.FieldError{Field: field, Err: apierr.Invalid(format, args...)}
}

func (api API) startTask(ctx context.Context, f form) (*launchv1.Task, error) {
	resolver, err := api.Settings()
	if err != nil {
		return nil, err
	}
	chosen, err := taskRequest(f)
	if err != nil {
		return nil, err
	}
	req, err := resolver.Task(ctx, chosen)
	if err != nil {
		return nil, err
	}
	source := req.GetSources()[0]
	if place := source.GetRepository(); !sources.IsURL(place) && !api.Environment.GetExtendsHost() && resolver.Disk.Top(ctx, place) == "" && !resolver.Disk.Exists(place+"/HEAD") {
		return nil, mistakeIn(settings.FieldRepository, "there is no git repository at %s; give its path, or a URL", place)
	}
	for _, id := range chosen.After {
		if _, err := api.Launch.GetTask(ctx, &launchv1.GetTaskRequest{TaskId: id, EvenIfRemoved: true}); err != nil {
			return nil, &settings.FieldError{Field: fieldAfter, Err: apierr.From(err)}
		}
	}
	req.RequestId, req.Prompt = f.requestID(), f.text("prompt")
	req.Environment = api.WithIdentity(ctx, req.GetSpec().GetHost(), req.GetSources())
	resp, err := api.Launch.StartTask(ctx, req)
	return resp.GetTask(), err
}

func taskRequest(f form) (req settings.TaskRequest, _ error) {
	repository, base := settings.ExpandHome(f.text("repo")), f.text("base")
	switch {
	case f.text("prompt") == "":
		return req, mistakeIn(fieldPrompt, "say what the agent should do")
	case repository == "":
		return req, mistakeIn(settings.FieldRepository, "give a repository's path or URL")
	case strings.ContainsAny(base, " \t\n"):
		return req, mistakeIn(fieldBase, "a base is one branch, tag or commit, with no spaces")
	case base != "":
		repository += "#" + base
	}
	req = settings.TaskRequest{
		Sources:   settings.SourcesRequest{Repositories: []string{repository}},
		Agent:     settings.AgentRequest{Name: f.given("agent"), Model: f.given("model"), Permissions: f.given("permissions")},
		Policy:    settings.PolicyRequest{AutoConfirm: f.Has("yes")},
		KeepGoing: settings.KeepGoingRequest{ByDefault: true},
		Gate:      f.given("gate"),
		Budget:    f.text("budget"),
		After:     strings.Fields(f.text("after")),
	}
	if f.Has("no-gate") {
		req.Gate = new("")
	}
	switch finish := cmp.Or(f.text("finish"), "wait"); finish {
	case "wait":
	case "land":
		req.Land = true
	case "push", "follow":
		req.Publish, req.UntilMerged = true, finish == "follow"
	default:
		return req, mistakeIn(fieldFinish, "choose one of the ways to finish that are offered")
	}
	return req, nil
}
