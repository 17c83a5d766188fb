// Package monitor is the web page on which tasks are started, followed, reviewed and landed. It is a
// client of the API like any other.
package monitor

import (
	"bytes"
	"context"
	"embed"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/settings"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

//go:embed static templates
var files embed.FS

// templates are parsed when first needed, or every command would start 2 ms later.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*"))
})

// API is what the monitor calls.
type API struct {
	Launch      launchv1.LaunchServiceClient
	Workspaces  launchv1.TaskWorkspaceServiceClient
	Checkpoints launchv1.TaskCheckpointServiceClient
	Recovery    recoveryv1.RecoveryServiceClient
	// Environment is what new tasks and git get, and on request work whose host has lost its own.
	Environment *commonv1.Environment
	// WithIdentity returns it for work that commits on a host, which may not know who the user is.
	WithIdentity func(ctx context.Context, host string, sources []*materializerv1.Source) *commonv1.Environment
	// Settings reads the user's, which may change while the monitor runs.
	Settings func() (settings.Resolver, error)
}

// opener returns the page that a request is about.
type opener func(*http.Request) page

// Handler serves the monitor to those whom auth lets in.
func Handler(api API, auth *Auth) http.Handler {
	mux := http.NewServeMux()
	serve := func(pattern string, open opener) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			if p := open(r); r.URL.Query().Has("live") {
				api.stream(w, r, p)
			} else {
				show(w, r, p, nil)
			}
		})
	}
	serve("/{$}", api.openList)
	serve("/tasks/{id}", api.openTask)
	serve("/tasks/{id}/changes", api.openReview)
	serve("/runs/{id}", api.openRun)
	handle(mux, "", api.openList, map[string]action{"land": api.landSeveral})
	handle(mux, "/tasks/{id}", api.openTask, api.taskActions())
	handle(mux, "/runs/{id}", api.openRun, api.runActions())
	mux.HandleFunc("GET /new", func(w http.ResponseWriter, r *http.Request) {
		// The form shows the user's settings, which are none of a reader's business.
		if accessOf(r) != rpc.WriteAccess {
			refuseReader(w)
			return
		}
		show(w, r, &startPage{api: api}, nil)
	})
	mux.HandleFunc("POST /new", api.serveStart)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		write(w, http.StatusNotFound, problem(r, apierr.New(apierr.NotFound, "there is no such page")))
	})
	return auth.middleware(mux)
}

// pageOf returns the path of the page that a request is for, or whose button sent it.
func pageOf(r *http.Request) string {
	if r.Method == http.MethodGet || r.URL.Path == "/new" {
		return r.URL.Path
	}
	return path.Dir(r.URL.Path)
}

// page is something to show. It may keep what it has loaded, since a live one loads again and again.
type page interface {
	load(context.Context) (frame, error)
}

// frame is what a template is given.
type frame struct {
	Template, Title string
	// Path is where the page's actions are.
	Path string
	// Live and Query are the address that updates come from. Live is empty for a page that has none.
	Live  string
	Query url.Values
	// Version changes when a refusal that is shown may have stopped being true.
	Version  string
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
			f.Live, f.Query = r.URL.Path, queryOf(r)
		}
	} else if !apierr.Is(err, apierr.NotFound) {
		f.Title = "That did not work"
	}
	return f
}

// queryOf returns what a request asks of its page.
func queryOf(r *http.Request) url.Values {
	query := r.URL.Query()
	query.Del("live")
	return query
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
	if f.Query == nil {
		f.Query = queryOf(r)
	}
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
	err := templates().ExecuteTemplate(&html, f.Template, f)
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
