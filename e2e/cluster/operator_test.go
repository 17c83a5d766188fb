//go:build linux && cluster

package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func (m *machine) timed(what string, do func()) time.Duration {
	m.t.Helper()
	start := time.Now()
	do()
	took := time.Since(start)
	m.t.Logf("%s took %.1fs", what, took.Seconds())
	return took
}

// deploy takes the steps in docs/kubernetes.md, with an overlay that lets tasks use hostRepository.
func (m *machine) deploy(gitCredentials string) {
	m.t.Cleanup(func() {
		if m.t.Failed() {
			state, _ := m.try(`kubectl get pods -o wide; kubectl get events --field-selector type=Warning
				for pod in $(kubectl get pods -o name); do kubectl logs --prefix --tail 25 $pod | cut -c -600; done`)
			m.t.Log(state)
		}
	})
	m.write("overlay/kustomization.yaml", fmt.Sprintf(`resources: [%s]
configMapGenerator: [{name: host-settings, namespace: recoup, behavior: merge, literals: [RECOUP_ROOTS=%s]}]`,
		m.sh(`realpath --relative-to . "$TOP/deploy/k8s/dev" | sed 's|^|../|'`), hostRepository))
	m.sh(`"$TOP/deploy/k8s/dev/secrets.sh" secrets
		kubectl apply -f "$TOP/deploy/k8s/base/namespace.yaml"
		kubectl apply -k secrets
		kubectl create secret generic host-secrets --from-literal git-credentials="$1"
		kubectl apply -k overlay
		timeout 2m kubectl rollout status deployment,statefulset`, gitCredentials)

	m.daemon("forward-launch", "kubectl port-forward service/launch 7100")
	m.daemon("forward-recovery", "kubectl port-forward service/recovery 7200:7100")
	m.until("grep Forwarding forward-launch.log; grep Forwarding forward-recovery.log")
	m.recoup("recovery", "list")
}

func (m *machine) recoup(args ...string) string {
	m.t.Helper()
	return m.sh(`. secrets/env; bin/recoup "$@"`, args...)
}

func (m *machine) task(args ...string) *launchv1.Task {
	m.t.Helper()
	var report launchv1.TaskReport
	testenv.Must(0, protojson.Unmarshal([]byte(m.recoup(append(args, "--json")...)), &report))(m.t)
	return report.GetTask()
}

func (m *machine) awaitTask(task *launchv1.Task, state launchv1.TaskState) *launchv1.Task {
	m.t.Helper()
	testenv.Eventually(m.t, "the task is "+state.String(), func() bool {
		if task = m.task("task", "show", task.GetId()); task.GetActiveError() != nil {
			m.t.Fatalf("the task failed: %v", task.GetActiveError())
		}
		return task.GetState() == state
	})
	return task
}

// owner returns the recovery pod that last took the run up, if that pod still exists.
func (m *machine) owner(run string) (owner string) {
	var latest time.Time
	for pod := range strings.FieldsSeq(m.sh("kubectl get pods -l app.kubernetes.io/name=recovery -o name")) {
		log, _ := m.try(`kubectl logs "$1"`, pod) // One that is starting or ending has none.
		for line := range strings.Lines(log) {
			var entry struct {
				Time          time.Time
				Msg, Workflow string
			}
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "running a workflow" && entry.Workflow == "run/"+run && entry.Time.After(latest) {
				owner, latest = pod, entry.Time
			}
		}
	}
	return owner
}

// takeoverLimit is the 5 seconds that are promised, and as much again for kubectl to delete a pod and read the logs.
const takeoverLimit = 10 * time.Second

// replaceOwner runs a script that deletes the pod $1 on the run's owner, and waits for another to take over.
func (m *machine) replaceOwner(run, how, script string) {
	m.t.Helper()
	m.sh("kubectl rollout status deployment/recovery --timeout 3m")
	old := m.owner(run)
	if old == "" {
		m.t.Fatal("no pod owns the run")
	}
	if took := m.timed("the takeover after "+how, func() {
		m.sh(script, old)
		testenv.Eventually(m.t, "another pod owns the run", func() bool {
			owner := m.owner(run)
			return owner != "" && owner != old
		})
	}); took > takeoverLimit {
		m.t.Errorf("a takeover must take at most %v", takeoverLimit)
	}
}

func (m *machine) wantEachTransitionOnce(run string) {
	m.t.Helper()
	ledger := m.recoup("recovery", "ledger", run)
	for _, transition := range []recoveryv1.Transition{
		recoveryv1.Transition_TRANSITION_FROZEN, recoveryv1.Transition_TRANSITION_PROPOSED, recoveryv1.Transition_TRANSITION_APPLIED,
		recoveryv1.Transition_TRANSITION_GATE_RERUN, recoveryv1.Transition_TRANSITION_THAWED, recoveryv1.Transition_TRANSITION_ENDED,
	} {
		if n := strings.Count(ledger, `"`+transition.String()+`"`); n != 1 {
			m.t.Errorf("the ledger has %s %d times:\n%s", transition, n, ledger)
		}
	}
}

// wantMetrics scrapes a pod as Prometheus would, with one of the tokens.
func (m *machine) wantMetrics(name, token string) {
	m.t.Helper()
	metrics := m.sh(`curl -fsS --cacert secrets/ca.crt -H "Authorization: Bearer $(cat "secrets/$2")" "https://$1.recoup.svc.cluster.local:7102/metrics"`, name, token)
	if !strings.Contains(metrics, "# TYPE ") {
		m.t.Errorf("the metrics of %s are %q", name, metrics)
	}
}
