//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

// says wants a command to succeed, and to print the parts on stdout.
func (h *target) says(args []string, parts ...string) {
	h.t.Helper()
	wantParts(h.t, strings.Join(args, " "), h.recoup(0, args...).stdout.String(), parts...)
}

func (h *target) waitsAndLooksBack() {
	task := h.run(0, "once first limit ;; write one 1", "--agent", "cmd:testagent -resumes", "--keep-going").printed("waits until", "Healed (limit_waited)").task()
	id := task.GetId()
	h.recoup(0, "task", "set", id, "--gate", "echo the new gate", "--model", "large")
	h.recoup(0, "task", "prompt", id, "write two 2 ;; about").printed("model=large", "the new gate")

	if diff := h.recoup(0, "task", "diff", id, "--turn", "2").stdout.String(); !strings.Contains(diff, "b/two") || strings.Contains(diff, "b/one") {
		h.t.Errorf("the second turn's diff is %s", diff)
	}
	h.says([]string{"task", "checkpoints", id, "--json"}, `"turn": 1`, `"turn": 2`)
	h.says([]string{"task", "log", id}, "Turn 1", "limit_waited", "Turn 2")
	h.says([]string{"task", "path", id, "--json"}, task.GetWorkspacePath(), h.host)
}

func (h *target) buildsOnAnother() {
	h.sh("touch bad; git add -A; git commit -qm bad")
	const gate = "test ! -e bad"
	first := h.run(0, "write one 1", "--agent", "cmd:testagent", "--gate", gate, "--red-base", "accept").task()
	if !first.GetRedBaseAccepted() {
		h.t.Errorf("the first task is %v", first)
	}
	second := h.run(1, "read one ;; write two 2", "--agent", "cmd:testagent", "--gate", gate, "--red-base", "stop", "--after", first.GetId()).printed("\n1\n").task()
	wantFailure(h.t, second, apierr.BaseRed)

	h.sh("git rm -q bad; git commit -qm mend")
	h.says([]string{"task", "sync", second.GetId()}, "is completed")
	h.recoup(0, "task", "land", first.GetId(), second.GetId())
	if got := h.sh("cat one two; git status --porcelain"); got != "1\n2" {
		h.t.Errorf("the checkout has %s", got)
	}
}

// serveOnHost serves a handler on the host's own loopback, which a container does not share, and returns its URL there.
func (h *target) serveOnHost(handler http.Handler) string {
	// The socket's full path may be too long to bind, and a link's is not.
	link := socketDir(h.t) + "/home"
	h.sh("ln -s " + h.home + " " + link)
	server := &httptest.Server{Listener: testenv.Must(net.Listen("unix", link+"/api"))(h.t), Config: &http.Server{Handler: handler}}
	server.Start()
	h.t.Cleanup(server.Close)

	relay := h.command(h.shell[0], append(h.shell[1:], `cd `+h.home+`; exec node -e '
		const server = net.createServer(c => stream.pipeline(c, net.connect("api"), c, () => {}))
		server.listen(0, "127.0.0.1", () => console.log(server.address().port))
		process.stdin.resume().on("end", process.exit)'`)...)
	relay.Stdout = nil
	testenv.Must(relay.StdinPipe())(h.t)
	out := testenv.Must(relay.StdoutPipe())(h.t)
	relay.start()
	return "http://127.0.0.1:" + strings.TrimSpace(testenv.Must(bufio.NewReader(out).ReadString('\n'))(h.t))
}

// withForge returns a forge, and the flags that let a host reach it. A stand-in for ssh serves its repositories from the host's home.
func (h *target) withForge() (hub *reviewHub, flags []string) {
	h.sh(fmt.Sprintf(`home=%s; git clone -q --bare . $home/acme/shop.git; git clone -q --bare . $home/dev/shop.git
		printf '#!/bin/sh\nfor last; do :; done; cd %%s; eval "exec git ${last#git-}"\n' $home >$home/forge-ssh; chmod +x $home/forge-ssh
		git remote add origin git@github.com:dev/shop.git; git update-ref refs/remotes/origin/main main; git branch -qu origin/main`, h.home))
	hub, _ = newReviewHub(h.t, h.home+"/dev/shop.git")
	hub.playReview("sh echo review >>f")
	// The store of logs is on the test's loopback, which a container cannot reach.
	api := http.NewServeMux()
	api.Handle("/", hub)
	api.HandleFunc("/repos/acme/shop/actions/jobs/{id}/logs", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+r.Host+"/log", http.StatusFound)
	})
	api.HandleFunc("/log", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "read ECONNRESET") })

	h.env = h.env.With("RECOUP_PR_POLL=200ms")
	for name, value := range map[string]string{
		"GITHUB_API_URL": h.serveOnHost(api), "GH_TOKEN": "from-gh", "GIT_SSH_COMMAND": h.home + "/forge-ssh", "GIT_SSH_VARIANT": "simple",
	} {
		h.env = h.env.With(name + "=" + value)
		flags = append(flags, "--env", name)
	}
	return hub, flags
}

func (h *target) followsAPullRequest() {
	hub, flags := h.withForge()
	h.run(0, append(flags, "write f mine", "--agent", "cmd:testagent", "--push", "--until-merged")...).printed("pull/1 was merged")
	hub.wantReviewPlayed("f", "mine\nreview")
}

// followsLater names the forge's variables only for the push.
func (h *target) followsLater() {
	hub, flags := h.withForge()
	id := h.run(0, "write f mine", "--agent", "cmd:testagent").task().GetId()
	h.recoup(0, append([]string{"task", "push", id, "--until-merged"}, flags...)...).printed("pull/1 was merged")
	hub.wantReviewPlayed("f", "mine\nreview")
}
