//go:build linux && cluster

package cluster

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// startNode makes a cluster of the API server, with this machine as its node and images.tar as its images.
func (m *machine) startNode() {
	m.daemon("kube-controller-manager", "kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --root-ca-file apiserver/apiserver.crt")
	m.daemon("kube-scheduler", "kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0")
	m.startContainerd()

	m.write("kubelet.yaml", fmt.Sprintf(`apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/node/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
resolvConf: ""
clusterDomain: cluster.local
clusterDNS: [%s]`, nodeAddress))
	m.daemon("kubelet", "kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override node --node-ip "+nodeAddress)
	m.daemon("kube-proxy", "kube-proxy --kubeconfig kubeconfig --hostname-override node --conntrack-max-per-core 0")

	m.write("Corefile", fmt.Sprintf(`cluster.local {
	bind %s
	kubernetes cluster.local {
		kubeconfig kubeconfig
	}
}`, nodeAddress))
	m.daemon("coredns", "coredns -conf Corefile")
	m.until("kubectl wait --for condition=Ready node/node --timeout 10s")
}

// networkPlugins returns the folder of the CNI plugins: CNI_PATH, or else Debian's.
func networkPlugins(t *testing.T) string {
	return filepath.Dir(testenv.Need(t, cmp.Or(os.Getenv("CNI_PATH"), "/usr/lib/cni")+"/ptp"))
}

func (m *machine) startContainerd() {
	m.write("cni/pods.conflist", `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
		{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.201.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}`)
	m.write("containerd.toml", fmt.Sprintf(`version = 2
root = "%[1]s/containerd"
state = "/run/node"
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "/run/node/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:local"
restrict_oom_score_adj = true
cni = {bin_dir = "%[2]s", conf_dir = "%[1]s/cni"}`, m.dir, networkPlugins(m.t)))
	m.env = m.env.With("CONTAINERD_ADDRESS=/run/node/containerd.sock", "CONTAINERD_NAMESPACE=k8s.io")
	m.daemon("containerd", "containerd --config containerd.toml")
	m.until("ctr version")
	m.sh("ctr images import images.tar")
	// The containers' cgroups would outlast the namespaces.
	m.t.Cleanup(func() { _, _ = m.try("ctr tasks list -q | xargs -r ctr tasks delete --force") })
}

// offerVolumes stands in for a storage provisioner. Unlike hostPath, a local volume honours fsGroup.
func (m *machine) offerVolumes(n int) {
	for i := range n {
		name := fmt.Sprint("volume-", i)
		m.write("volume.yaml", fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  capacity: {storage: 20Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "%[2]s/%[1]s"}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node]}]}]`, name, m.dir))
		m.sh(`mkdir "$1"; kubectl apply -f volume.yaml`, name)
	}
}
