package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// action is what a button does. Its form names the failure, the question or the
// proposal that the person saw, so it cannot act on a later one.
type action func(ctx context.Context, id string, f form) (result, error)

// result is what the page's script shows where the button was.
type result struct {
	// Message may be empty, if the page itself shows what has happened.
	Message   string `json:"message"`
	IsRefusal bool   `json:"refused"`
	// Location is another page to go to.
	Location string `json:"location"`
}

// form is what a button has sent.
type form struct{ url.Values }

// text undoes what browsers make of line breaks.
func (f form) text(name string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.ToValidUTF8(f.Get(name), "\uFFFD"), "\r\n", "\n"))
}

// given is nil for a field that was left empty, so that the settings fill it in.
func (f form) given(name string) *string {
	if f.text(name) == "" {
		return nil
	}
	return new(f.text(name))
}

// requestID is the same for a form that is sent twice.
func (f form) requestID() string { return cmp.Or(f.text("request"), ids.New()) }

func readForm(r *http.Request) (form, error) {
	if r.ParseForm() != nil {
		return form{}, apierr.Invalid("the form is over 1 MiB, or malformed; shorten the text")
	}
	return form{r.PostForm}, nil
}

// handle serves a page's actions at its address and their names.
func handle(mux *http.ServeMux, pattern string, open opener, actions map[string]action) {
	for name, act := range actions {
		mux.HandleFunc("POST "+pattern+"/"+name, func(w http.ResponseWriter, r *http.Request) {
			var done result
			f, err := readForm(r)
			if err == nil {
				done, err = act(context.WithoutCancel(r.Context()), r.PathValue("id"), f)
			}
			switch {
			case r.Header.Get("Accept") == "application/json":
				answerScript(w, done, err)
			case err != nil:
				show(w, r, open(r), err)
			default:
				http.Redirect(w, r, cmp.Or(done.Location, pageOf(r)), http.StatusSeeOther)
			}
		})
	}
}

func answerScript(w http.ResponseWriter, done result, refusal error) {
	if refusal != nil {
		done = result{Message: apierr.From(refusal).Message, IsRefusal: true}
	}
	done.Message = sentence(done.Message)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(statusOf(refusal))
	_ = json.NewEncoder(w).Encode(done) // The browser has left.
}

// silently is for a call whose effect the page shows by itself.
func silently[T any](_ T, err error) (result, error) { return result{}, err }

// toEnd waits for a job, and returns what it has said on the way.
func toEnd[T any, Response interface {
	*T
	GetUpdate() *launchv1.Update
}](stream grpc.ServerStreamingClient[T], err error) (result, error) {
	var notes []string
	for resp, err := range rpc.Messages(stream, err) {
		if err != nil {
			return result{}, withDetails(err)
		}
		for _, activity := range Response(resp).GetUpdate().GetActivities() {
			if note := cmp.Or(activity.GetNote(), activity.GetHeal().GetMessage()); note != "" {
				notes = append(notes, note)
			}
		}
	}
	return result{Message: strings.Join(notes, "\n")}, nil
}

// withDetails adds what a hook or a remote printed, which a refusal's message refers to.
func withDetails(err error) error {
	e := apierr.From(err)
	if details := output(e.Fault.GetDetails()); details != "" {
		return apierr.New(e.Reason, "%s\n%s", e.Message, details)
	}
	return err
}
