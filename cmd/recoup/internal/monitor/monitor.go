// Package monitor is the web page that shows which tasks need a person. It is a
// client of the API like any other.
package monitor

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

//go:embed static templates
var files embed.FS

var templates = template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*"))

// API is what the monitor calls.
type API struct {
	Launch      launchv1.LaunchServiceClient
	Workspaces  launchv1.TaskWorkspaceServiceClient
	Checkpoints launchv1.TaskCheckpointServiceClient
	Recovery    recoveryv1.RecoveryServiceClient
	// Environment is supplied to work whose host has lost its own.
	Environment *commonv1.Environment
}

// Handler serves the monitor to those whom auth lets in.
func Handler(api API, auth *Auth) http.Handler {
	mux := http.NewServeMux()
	serve := func(pattern string, open func(id string) page) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if p := open(r.PathValue("id")); r.URL.Query().Has("live") {
				api.stream(w, r, p)
			} else {
				show(w, r, p, nil)
			}
		})
	}
	openTask := func(id string) page { return &taskPage{api: api, id: id} }
	openRun := func(id string) page { return &runPage{api: api, id: id} }
	serve("/{$}", func(string) page { return &listPage{api: api} })
	serve("/tasks/{id}", openTask)
	serve("/runs/{id}", openRun)
	handle(mux, "/tasks/", openTask, api.taskActions())
	handle(mux, "/runs/", openRun, api.runActions())
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		write(w, http.StatusNotFound, problem(r, apierr.New(apierr.NotFound, "there is no such page")))
	})
	return auth.middleware(mux)
}

// page is something to show. It may keep what it has loaded, since a live one loads again and again.
type page interface {
	load(context.Context) (frame, error)
}

// frame is what a template is given.
type frame struct {
	Template, Title string
	// Path is the page's own. It is empty for one that is not live.
	Path     string
	Page     page
	CanWrite bool
	// Problem is why a page could not be loaded, or an action was refused.
	Problem string
	// Next is the path to go on to after signing in.
	Next string
}

func problem(r *http.Request, err error) frame {
	f := frame{Template: "problem", Title: "Not found", Problem: apierr.From(err).Message}
	if rpc.Transient(err) {
		f.Title = "Recoup does not answer"
		if r.Method == http.MethodGet {
			f.Path = r.URL.Path
		}
	} else if !apierr.Is(err, apierr.NotFound) {
		f.Title = "That did not work"
	}
	return f
}

func statusOf(err error) int {
	switch status.Code(err) {
	case codes.OK:
		return http.StatusOK
	case codes.NotFound:
		return http.StatusNotFound
	case codes.InvalidArgument:
		return http.StatusBadRequest
	case codes.FailedPrecondition, codes.Aborted:
		return http.StatusConflict
	}
	return http.StatusBadGateway
}

func load(r *http.Request, p page) (frame, error) {
	ctx, cancel := context.WithTimeout(r.Context(), loadLimit)
	defer cancel()
	f, err := p.load(ctx)
	if err != nil {
		return problem(r, err), err
	}
	f.Page, f.CanWrite = p, accessOf(r) == rpc.WriteAccess
	return f, nil
}

// show writes a page, and above it the refusal of an action, if there was one.
func show(w http.ResponseWriter, r *http.Request, p page, refusal error) {
	f, err := load(r, p)
	if err == nil && refusal != nil {
		f.Problem, err = apierr.From(refusal).Message, refusal
	}
	write(w, statusOf(err), f)
}

func render(f frame) ([]byte, error) {
	var html bytes.Buffer
	err := templates.ExecuteTemplate(&html, f.Template, f)
	return html.Bytes(), err
}

func write(w http.ResponseWriter, code int, f frame) {
	html, err := render(f)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write(html) // The browser has left.
}
