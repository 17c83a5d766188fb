//go:build linux && cluster

package cluster

import (
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"

	"github.com/recoup/recoup/internal/testenv"
)

// serveGit serves the repositories in ./git to one user, and returns its host and port.
func (m *machine) serveGit(user, password string) string {
	backend := &cgi.Handler{
		Path: testenv.Need(m.t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + m.dir + "/git", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + user},
	}
	server := &httptest.Server{
		Listener: testenv.Must(net.Listen("tcp", nodeAddress+":0"))(m.t),
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if u, p, _ := r.BasicAuth(); u != user || p != password {
				w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			backend.ServeHTTP(w, r)
		})},
	}
	server.Start()
	m.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
