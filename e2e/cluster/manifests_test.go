//go:build linux

package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

type object = map[string]any

// workload is a Deployment or a StatefulSet.
type workload struct {
	Metadata struct{ Name string }
	Spec     struct {
		Template             struct{ Spec object }
		VolumeClaimTemplates []struct{ Metadata struct{ Name string } }
	}
}

// admit asks the API server whether it would take the workload's pod, as its
// controller would make it. A workload itself is stored whatever its pods are like.
func (m *machine) admit(w workload) error {
	spec := maps.Clone(w.Spec.Template.Spec)
	volumes, _ := spec["volumes"].([]any)
	for _, claim := range w.Spec.VolumeClaimTemplates {
		volumes = append(volumes, object{"name": claim.Metadata.Name, "persistentVolumeClaim": object{"claimName": claim.Metadata.Name}})
	}
	spec["volumes"] = volumes
	pod := object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": w.Metadata.Name}, "spec": spec}
	m.write("pod.json", string(testenv.Must(json.Marshal(pod))(m.t)))
	_, err := m.try("kubectl create --dry-run=server -f pod.json")
	return err
}

func TestManifestsPassRestrictedPodSecurity(t *testing.T) {
	m := newMachine(t, testenv.Dir(t))
	m.startAPIServer()

	for _, layer := range []struct {
		name      string
		workloads []string
	}{
		{"base", []string{"launch", "monitor", "recovery", "hosts"}},
		{"dev", []string{"launch", "monitor", "recovery", "hosts", "postgres"}},
	} {
		m.sh(`kubectl apply --warnings-as-errors --validate=strict -k "$TOP/deploy/k8s/$1"`, layer.name)
		var stored struct{ Items []workload }
		testenv.Must(0, json.Unmarshal([]byte(m.sh("kubectl get deployments,statefulsets -o json")), &stored))(t)
		var names []string
		for _, w := range stored.Items {
			names = append(names, w.Metadata.Name)
			if err := m.admit(w); err != nil {
				t.Errorf("%s, %s: %v", layer.name, w.Metadata.Name, err)
			}
			// Only the restricted level asks for this.
			delete(w.Spec.Template.Spec["securityContext"].(object), "seccompProfile")
			if err := m.admit(w); err == nil || !strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
				t.Errorf("%s, %s with no seccomp profile: %v, want a refusal", layer.name, w.Metadata.Name, err)
			}
		}
		if !slices.Equal(names, layer.workloads) {
			t.Errorf("%s has %q, want %q", layer.name, names, layer.workloads)
		}
	}
	const privileged = `kubectl run privileged --image any --privileged --overrides '{"spec": {"serviceAccountName": "recoup"}}' --dry-run=server`
	if _, err := m.try(privileged); err == nil || !strings.Contains(err.Error(), "must not set securityContext.privileged") {
		t.Errorf("a privileged pod: %v, want a refusal", err)
	}
	if secrets := m.sh("kubectl get secrets -o name"); secrets != "" {
		t.Errorf("the manifests hold %s", secrets)
	}

	// The script makes every Secret that a pod names, but for the user's own credentials.
	m.sh(`"$TOP/deploy/k8s/dev/secrets.sh" secrets; kubectl apply --warnings-as-errors -k secrets`)
	made := strings.Fields(m.sh(`kubectl get secrets -o go-template='{{range $s := .items}}{{$s.metadata.name}} {{range $key, $_ := .data}}{{$s.metadata.name}}/{{$key}} {{end}}{{end}}'`))
	named := strings.Fields(m.sh(`kubectl get deployments,statefulsets -o jsonpath='{..secretName} {range ..secretKeyRef}{.name}/{.key} {end}'`))
	if missing := slices.DeleteFunc(named, func(name string) bool { return slices.Contains(made, name) }); !slices.Equal(missing, []string{"host-secrets"}) {
		t.Errorf("the pods lack %q, want only host-secrets", missing)
	}
}
