// Package giteaserver runs a real Gitea on loopback, for one test.
package giteaserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// Tests may run as root, as in a container, which Gitea otherwise refuses.
const settings = `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[1]d
ROOT_URL = http://127.0.0.1:%[1]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[log]
LEVEL = error
`

// Server is a Gitea with some users.
type Server struct {
	URL string
	// Tokens are by login.
	Tokens map[string]string

	t testing.TB
}

// Start returns a server that has the users, of whom none is an admin.
func Start(t testing.TB, logins ...string) *Server {
	t.Helper()
	program, dir := testenv.Need(t, "gitea"), testenv.Dir(t)
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	port := listener.Addr().(*net.TCPAddr).Port
	config := filepath.Join(dir, "app.ini")
	testenv.Must(0, os.WriteFile(config, fmt.Appendf(nil, settings, port), 0o600))(t)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"--work-path", dir, "--config", config}, args...)...)
		cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "USER=" + os.Getenv("USER")}
		return cmd
	}
	run := func(args ...string) string {
		out, err := command(args...).CombinedOutput()
		if err != nil {
			t.Fatalf("gitea %q: %v\n%s", args, err, out)
		}
		return string(out)
	}

	s := &Server{URL: fmt.Sprint("http://127.0.0.1:", port), Tokens: map[string]string{}, t: t}
	run("migrate")
	for _, login := range logins {
		said := strings.Fields(run("admin", "user", "create", "--username", login, "--email", login+"@example.com", "--random-password",
			"--must-change-password=false", "--access-token", "--access-token-name", "test", "--access-token-scopes", "all"))
		s.Tokens[login] = said[len(said)-1]
	}
	web := command("web")
	listener.Close()
	testenv.Must(0, web.Start())(t)
	t.Cleanup(func() { _ = web.Wait() }) // The test's context has killed it by now.
	testenv.Eventually(t, "Gitea answers", func() bool {
		resp, err := http.Get(s.URL + "/api/v1/version")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return s
}

// GitURL returns a project's URL, with a user's credentials in it.
func (s *Server) GitURL(login, project string) string {
	return strings.Replace(s.URL, "://", "://"+login+":"+s.Tokens[login]+"@", 1) + "/" + project + ".git"
}

// Try calls the API as a user, with a body of JSON, and reports whether that has succeeded.
func (s *Server) Try(login, method, path, body string) (answer []byte, ok bool) {
	s.t.Helper()
	req := testenv.Must(http.NewRequestWithContext(s.t.Context(), method, s.URL+"/api/v1"+path, strings.NewReader(body)))(s.t)
	req.Header.Set("Authorization", "token "+s.Tokens[login])
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	return testenv.Must(io.ReadAll(resp.Body))(s.t), resp.StatusCode < http.StatusMultipleChoices
}

// Call is Try for a call that must succeed.
func (s *Server) Call(login, method, path, body string) []byte {
	s.t.Helper()
	answer, ok := s.Try(login, method, path, body)
	if !ok {
		s.t.Fatalf("%s %s: %s", method, path, answer)
	}
	return answer
}

// Get reads one of the API's answers, as a user.
func Get[T any](s *Server, login, path string) (answer T) {
	s.t.Helper()
	testenv.Must(0, json.NewDecoder(bytes.NewReader(s.Call(login, http.MethodGet, path, ""))).Decode(&answer))(s.t)
	return answer
}
