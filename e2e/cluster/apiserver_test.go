//go:build linux

package cluster

import (
	"crypto/rand"
	"fmt"
	"net"

	"github.com/recoup/recoup/internal/testenv"
)

// freePorts returns ports that differ, since all are held until the last is found.
func (m *machine) freePorts(n int) (ports []int) {
	for range n {
		l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))(m.t)
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// startAPIServer starts etcd and kube-apiserver on loopback, and writes $KUBECONFIG.
func (m *machine) startAPIServer() {
	m.t.Helper()
	for _, program := range []string{"etcd", "kube-apiserver", "kubectl", "openssl"} {
		testenv.Need(m.t, program)
	}
	ports, token := m.freePorts(3), rand.Text()
	m.daemon("etcd", fmt.Sprintf(`etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls %[1]s --advertise-client-urls %[1]s \
		--listen-peer-urls %[2]s --initial-advertise-peer-urls %[2]s --initial-cluster default=%[2]s`,
		fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("http://127.0.0.1:", ports[1])))

	m.write("tokens.csv", token+",admin,admin,system:masters\n")
	m.sh("openssl ecparam -name prime256v1 -genkey -noout -out accounts.key")
	// No pod calls the API, so it needs no endpoint, which could not be on loopback.
	// As in a real cluster, it is left to Pod Security to refuse a privileged pod.
	m.daemon("kube-apiserver", fmt.Sprintf(`kube-apiserver --etcd-servers http://127.0.0.1:%d --secure-port %d --cert-dir apiserver \
		--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
		--token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
		--service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
		--kubelet-preferred-address-types InternalIP --allow-privileged`, ports[0], ports[2]))

	m.write("kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%d", certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: admin, namespace: recoup}}]`, ports[2], m.dir+"/apiserver/apiserver.crt", token))
	m.until("kubectl get --raw /readyz")
}
