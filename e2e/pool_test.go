package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/certs"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// pool is two hosts that take one agent each, and a control plane that finds them in DNS. All use mutual TLS.
type pool struct {
	*user
	ca      *certs.Authority
	secrets string
	hosts   map[string]*server
	control *server
}

func newPool(t *testing.T) *pool {
	p := &pool{user: newUser(t, "echo 0 >answer"), ca: certs.New(t), secrets: t.TempDir(), hosts: map[string]*server{}}
	p.startHost("h0", "127.0.0.2:0")
	port := netip.MustParseAddrPort(p.hosts["pool:h0"].address).Port()
	p.startHost("h1", fmt.Sprint("127.0.0.3:", port))
	members := map[string]netip.AddrPort{}
	for name, host := range p.hosts {
		members[strings.TrimPrefix(name, "pool:")] = netip.MustParseAddrPort(host.address)
	}
	p.control = p.serve("recoup", append(p.identity("control"), "serve", "launch", "recovery", "--allow-auto-confirm",
		"--pool", fmt.Sprintf("dns://%s/hosts.test:%d", serveDNS(t, "hosts.test", members), port))...)
	mine := p.ca.Issue("orchestrator")
	p.env = p.env.With("RECOUP_SERVER=tls://"+p.control.address, "RECOUP_TLS_CA="+p.ca.File, "RECOUP_TLS_CERT="+mine, "RECOUP_TLS_KEY="+mine)
	return p
}

func (p *pool) identity(name string) []string {
	file := p.ca.Issue(name)
	return []string{"--tls-cert", file, "--tls-key", file, "--tls-client-ca", p.ca.File, "--http", "127.0.0.1:0"}
}

func (p *pool) startHost(name, address string) {
	host := p.command("recoup", append([]string{"serve", "executor", "materializer", "--listen", address, "--max-agents", "1", "--secrets", p.secrets}, p.identity("*.hosts.test")...)...)
	host.Env = p.env.With("RECOUP_HOME=" + filepath.Join(p.home, name))
	p.hosts["pool:"+name] = host.start().serving()
}

func (p *pool) wantMetrics(s *server, lines ...string) {
	p.t.Helper()
	mine, roots := p.ca.Issue("prometheus"), x509.NewCertPool()
	roots.AppendCertsFromPEM(testenv.Must(os.ReadFile(p.ca.File))(p.t))
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		RootCAs: roots, Certificates: []tls.Certificate{testenv.Must(tls.LoadX509KeyPair(mine, mine))(p.t)},
	}}}
	for _, line := range lines {
		testenv.Eventually(p.t, "the metrics have "+line, func() bool {
			resp, err := client.Get("https://" + s.logged("http_address") + "/metrics")
			if err != nil {
				p.t.Fatal(err)
			}
			defer resp.Body.Close()
			return strings.Contains(string(testenv.Must(io.ReadAll(resp.Body))(p.t)), "\n"+line+"\n")
		})
	}
}

// serveGit returns the URL of the user's repository, behind a password.
func (u *user) serveGit(password string) string {
	backend := &cgi.Handler{Path: testenv.Need(u.t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(u.repo), "GIT_HTTP_EXPORT_ALL=1"}}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	u.t.Cleanup(web.Close)
	return web.URL + "/project"
}

func TestAPoolSpreadsTasksAndQueuesTheRest(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	url := p.serveGit("")
	start := func(prompt string) *launchv1.Task {
		return p.recoup(0, "run", prompt, "--repo", url, "--agent", "cmd:testagent", "--detach", "--json").task()
	}
	listed := func(state string, want int) {
		testenv.Eventually(t, fmt.Sprint(want, " are ", state), func() bool { return len(p.tasksIn(state)) == want })
	}
	first, second := start("hang"), start("hang")
	holders := map[string]*launchv1.Task{first.GetSpec().GetHost(): first, second.GetSpec().GetHost(): second}
	if holders["pool:h0"] == nil || holders["pool:h1"] == nil {
		t.Fatalf("two tasks went to %s and %s", first.GetSpec().GetHost(), second.GetSpec().GetHost())
	}
	listed("running", 2)
	third := start("say my turn")
	full := third.GetSpec().GetHost()
	listed("queued", 1)
	p.wantMetrics(p.hosts[full], "recoup_queue_length 1")
	p.recoup(0, "task", "stop", holders[full].GetId())
	p.recoup(0, "task", "watch", third.GetId()).printed("limit of agents (1), and this is number 1 in line", "my turn")

	if err := os.RemoveAll(p.recoup(0, "task", "watch", third.GetId(), "--json").task().GetWorkspacePath()); err != nil {
		t.Fatal(err)
	}
	p.recoup(0, "task", "prompt", third.GetId(), "say again")
	p.wantMetrics(p.hosts[full], `recoup_heals_total{kind="worktree"} 1`, "recoup_queue_length 0")

	// The idle host would be the choice, but it does not answer.
	p.hosts[full].stop()
	if got := start("say hello").GetSpec().GetHost(); got == full {
		t.Errorf("a task went to %s, which is down", got)
	}
	p.recoup(2, "run", "say hi", "--repo", url, "--agent", "cmd:testagent", "--host", "pool:h9").printed("pool:h0, pool:h1")
}

func TestAHostsCredentialsOutlastItsRestart(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	url := p.serveGit("pass/word:of-git")
	job := []string{"run", "spell $MODEL_API_KEY", "--repo", url, "--agent", "cmd:testagent", "--host", "pool:h0", "--json",
		"--gate", `git fetch -q && test "$MODEL_API_KEY" = key-of-the-model && grep 42 answer`, "--with", "echo 42 >answer"}
	task := p.recoup(1, job...).task()
	wantActions(t, task, "retry")

	testenv.Sh(t, p.secrets, `printf '\357\273\277\r\n`+strings.Replace(strings.TrimSuffix(url, "/project"), "//", "//me:pass%%2Fword:of-git@", 1)+`\r\n' >git-credentials; echo key-of-the-model >MODEL_API_KEY`)
	task = p.recoup(3, "task", "recover", task.GetId(), "retry", "--json").printed("[redacted]").task()
	p.wantMetrics(p.hosts["pool:h0"], "recoup_freezes_held 1")

	old := p.hosts["pool:h0"]
	old.stop()
	p.startHost("h0", old.address)
	p.recoup(0, "recovery", "confirm", task.GetRunId())
	wantFile(t, "42\n", task.GetWorkspacePath(), "answer")
	p.wantMetrics(p.hosts["pool:h0"], "recoup_freezes_held 0")
	p.wantMetrics(p.control, `recoup_launches_total{category="ok"} 1`, `recoup_launches_total{category="remote_auth_failed"} 1`,
		`recoup_runs_total{outcome="fixed"} 1`, `recoup_phase_duration_seconds_count{phase="review"} 1`, `recoup_phase_duration_seconds_count{phase="resume"} 1`)
	p.control.prints(`"caller":"certificate:orchestrator"`)
	old.printed(`"caller":"certificate:control"`)
}
