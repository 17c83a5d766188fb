package monitor

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/recoup/recoup/internal/server/rpc"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Only somebody who has signed in may send as much as a prompt.
const maxSignIn, maxForm = 64 << 10, 1 << 20

// Auth decides who sees the monitor, and who may press its buttons.
type Auth struct {
	// hosts are the names that the monitor answers to. Another name that leads here is DNS rebinding.
	hosts []string
	// byCookie is keyed by digests, so a look-up takes no time that tells of a token.
	byCookie map[string]rpc.Access
	// tickets holds the tokens that work once, each with the token that it stands for.
	tickets sync.Map
}

// NewAuth returns an Auth that takes these tokens, under loopback's names and those given.
func NewAuth(tokens map[string]rpc.Access, hosts []string) *Auth {
	a := &Auth{hosts: append([]string{"localhost", "127.0.0.1", "::1"}, hosts...), byCookie: map[string]rpc.Access{}}
	for token, access := range tokens {
		if token != "" {
			a.byCookie[cookieFor(token)] = access
		}
	}
	return a
}

// Ticket returns a stand-in for a token that works once. It is for a browser's
// command line, which the machine's other users can read.
func (a *Auth) Ticket(token string) string {
	ticket := rand.Text()
	a.tickets.Store(ticket, token)
	return ticket
}

// A cookie goes to every port of its host, so it must not be the token, which the API takes too.
func cookieFor(token string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("recoup monitor "+token)))
}

func cookieName(r *http.Request) string { return "recoup-" + (&url.URL{Host: r.Host}).Port() }

type accessKey struct{}

func accessOf(r *http.Request) rpc.Access {
	access, _ := r.Context().Value(accessKey{}).(rpc.Access)
	return access
}

func (a *Auth) middleware(pages http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("POST /sign-in", func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxSignIn)
		a.signIn(w, r, r.PostFormValue("token"), r.PostFormValue("next"))
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		var access rpc.Access
		if cookie, err := r.Cookie(cookieName(r)); err == nil {
			access = a.byCookie[cookie.Value]
		}
		switch {
		case r.Method == http.MethodGet && r.URL.Query().Has("token"):
			a.signIn(w, r, r.URL.Query().Get("token"), r.URL.Path)
		case access == rpc.NoAccess:
			askForToken(w, pageOf(r), "")
		case access == rpc.ReadAccess && r.Method != http.MethodGet:
			refuseReader(w)
		default:
			pages.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accessKey{}, access)))
		}
	})
	sameOrigin := http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), maxForm)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		host := (&url.URL{Host: r.Host}).Hostname()
		switch {
		case r.URL.Path == "/healthz": // A prober calls by address, and learns nothing.
		case slices.ContainsFunc(a.hosts, func(known string) bool { return strings.EqualFold(known, host) }):
			sameOrigin.ServeHTTP(w, r)
		default:
			http.Error(w, "The monitor does not answer to this name. Start it with --public-host NAME.", http.StatusMisdirectedRequest)
		}
	})
}

func (a *Auth) signIn(w http.ResponseWriter, r *http.Request, token, next string) {
	if standsFor, ok := a.tickets.LoadAndDelete(token); ok {
		token = standsFor.(string)
	}
	value := cookieFor(strings.TrimSpace(token))
	if a.byCookie[value] == rpc.NoAccess {
		askForToken(w, next, "that token is not this monitor's, or is from before its restart")
		return
	}
	http.SetCookie(w, &http.Cookie{Name: cookieName(r), Value: value, Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode})
	// Only a path of this site: a browser would take //elsewhere for another.
	http.Redirect(w, r, (&url.URL{Path: path.Clean("/" + next)}).EscapedPath(), http.StatusSeeOther)
}

func askForToken(w http.ResponseWriter, next, problem string) {
	write(w, http.StatusUnauthorized, frame{Template: "sign-in", Title: "Sign in", Problem: problem, Next: next})
}

func refuseReader(w http.ResponseWriter) {
	write(w, http.StatusForbidden, frame{Template: "problem", Title: "Read only", Problem: "this token can only read"})
}
