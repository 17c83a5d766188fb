//go:build linux && cluster

package cluster

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

// The fixer, and the gate once it is green, each say that they have begun and wait to be let go.
const (
	fixer = `echo x >>/data/fixing; until [ -e /data/fix ]; do sleep 0.1; done; echo fixed >>answer`
	gate  = `grep -q fixed answer && echo x >>/data/checking && until [ -e /data/pass ]; do sleep 0.1; done`
)

const onHost = `kubectl exec "$1" -- sh -ec "$2"`

func TestTaskOutlivesItsReplicas(t *testing.T) {
	for _, program := range []string{"dockerd", "containerd", "iptables", "curl", "kubelet", "coredns"} {
		testenv.Need(t, program)
	}
	networkPlugins(t)
	isolated(t, (*machine).prepareBuild, func(m *machine) {
		m.timed("building the images", m.buildImages)
		m.timed("starting the cluster", func() {
			m.startAPIServer()
			m.startNode()
			m.offerVolumes(3)
		})
		password := rand.Text()
		server := m.serveGit("bot", password)
		m.sh(`git init -q -b main seed; echo first >seed/answer; git -C seed add .; git -C seed commit -qm first; git clone -q --bare seed git/app.git`)
		repository := "http://" + server + "/app.git"
		if _, err := m.try(`GIT_TERMINAL_PROMPT=0 git ls-remote "$1"`, repository); err == nil {
			t.Fatal("the repository needs no credentials")
		}
		m.timed("deploying", func() { m.deploy("http://bot:" + password + "@" + server) })

		task := m.task("run", "sh echo agent >>answer", "--agent", "cmd:testagent", "--repo", repository,
			"--gate", gate, "--with", fixer, "--no-rehearse", "--detach")
		host := strings.TrimPrefix(task.GetSpec().GetHost(), "pool:")
		task = m.awaitTask(task, launchv1.TaskState_TASK_STATE_RECOVERING)
		m.until(onHost, host, "test -e /data/fixing")
		run, answer := m.task("task", "show", task.GetId()).GetRunId(), task.GetWorkspacePath()+"/answer"

		waiting := m.startWaiting(host)

		// A port-forward ends with its pod, so from here on the CLI calls the Services.
		m.sh(`echo 'export RECOUP_SERVER=launch.recoup.svc.cluster.local:7100 RECOUP_RECOVERY_SERVER=recovery.recoup.svc.cluster.local:7100' >>secrets/env`)

		// First while the fixer works, and as if its node had died: even a forced deletion would let it say goodbye.
		m.replaceOwner(run, "a silent death", `container=$(kubectl get "$1" -o jsonpath='{..containerID}')
			ctr tasks kill --signal STOP "${container#containerd://}"; kubectl delete "$1" --grace-period=0 --force`)
		m.sh(onHost, host, "touch /data/fix")
		m.awaitTask(task, launchv1.TaskState_TASK_STATE_AWAITING_CONFIRMATION)
		if got := m.sh(onHost, host, "cat "+answer); got != "first\nagent" {
			t.Errorf("before the confirmation, the file holds %q", got)
		}

		// Then with the patch in and not yet judged, where a repeat would do harm.
		m.recoup("recovery", "confirm", run, "--detach")
		m.until(onHost, host, "test -e /data/checking")
		identity := "stat -c '%i %z' " + answer
		applied := m.sh(onHost, host, identity)
		m.replaceOwner(run, "a graceful deletion", `kubectl delete "$1" --wait=false`)
		m.timed("rolling launch", func() {
			m.sh(`old=$(kubectl get pods -l app.kubernetes.io/name=launch -o name)
				kubectl rollout restart deployment/launch; kubectl rollout status deployment/launch --timeout 3m
				kubectl wait --for delete --timeout 1m $old`)
		})
		m.sh(onHost, host, "touch /data/pass")
		m.awaitTask(task, launchv1.TaskState_TASK_STATE_COMPLETED)

		if now := m.sh(onHost, host, identity); now != applied {
			t.Errorf("the patched file was written again: %s, then %s", applied, now)
		}
		if got := m.sh(onHost, host, "cat /data/fixing /data/checking"); got != "x\nx" {
			t.Errorf("the fixer and the green gate began %d times in all, want once each", strings.Count(got, "x"))
		}
		m.wantEachTransitionOnce(run)

		// The workspace and the credentials both outlast their pod.
		m.sh(`kubectl delete pod "$1"`, host)
		m.until(`kubectl wait --for condition=Ready --timeout 10s "pod/$1"`, host)
		m.recoup("task", "commit", task.GetId(), "-m", "Answer")
		m.recoup("task", "push", task.GetId())
		if got := m.sh(`cd git/app.git; git show "$(git branch --format '%(refname)' --list 'recoup/*'):answer"`); got != "first\nagent\nfixed" {
			t.Errorf("the pushed file holds %q", got)
		}
		if _, err := m.try(`. secrets/env; bin/recoup task land "$1" 2>&1 | grep "is a URL.*push the task"`, task.GetId()); err != nil {
			t.Errorf("a landing on a URL was not refused with its reason: %v", err)
		}
		m.wakeAndLand(waiting, host)

		if page := m.sh(`curl -fsSL --cacert secrets/ca.crt -b '' "https://monitor.recoup.svc.cluster.local:7180/runs/$1?token=$(cat secrets/read)"`, run); !strings.Contains(page, "the gate is green") {
			t.Errorf("the monitor shows:\n%s", page)
		}
		m.wantMetrics("launch", "read")
		m.wantMetrics("recovery", "read")
		m.wantMetrics(host+".hosts", "hosts-read")
		if restarts := m.sh(`kubectl get pods -l recoup/plane -o jsonpath='{range ..containerStatuses[?(@.restartCount>0)]}{.lastState}{end}'`); restarts != "" {
			t.Errorf("a container died: %s", restarts)
		}
	})
}
