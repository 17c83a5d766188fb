//go:build linux && cluster

package cluster

import (
	"fmt"
	"os"

	"github.com/recoup/recoup/internal/testenv"
)

// prepareBuild makes ./context, which builds with no network, and the programs in ./bin.
func (m *machine) prepareBuild() {
	// This cache goes into the Go image, and saves minutes there. Go's usual one is too large to copy.
	cache := testenv.Must(os.UserCacheDir())(m.t) + "/recoup-ci/image-go"
	testenv.Sh(m.t, m.env.Get("TOP"), fmt.Sprintf(`dir=%q; export CGO_ENABLED=0
		mkdir "$dir/context"
		git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -xC "$dir/context"
		go build -o "$dir/bin/" ./e2e/testagent
		cd "$dir/context"
		go mod vendor
		export GOCACHE=%q
		go build -trimpath -o "$dir/bin/" ./cmd/recoup
		ln -s "$GOCACHE" "$dir/gocache"; ln -s "$(go env GOROOT)" "$dir/goroot"`, m.dir, cache))
}

// buildImages writes images.tar, with every image that the cluster runs.
func (m *machine) buildImages() {
	m.write("docker.json", "{}")
	m.env = m.env.With("DOCKER_HOST=unix:///run/docker.sock", "DOCKER_BUILDKIT=0")
	m.daemon("dockerd", `dockerd --config-file docker.json -H $DOCKER_HOST --data-root "$PWD/docker" \
		--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false`)
	m.until("docker version")
	m.sh(`"$TOP/e2e/cluster/testdata/bases.sh" "$(readlink goroot)" "$(readlink gocache)"
		cd context
		for target in control host; do
			docker build --network none -f deploy/Dockerfile --target $target -t recoup-$target:dev \
				--build-arg GO_IMAGE=go-base --build-arg CONTROL_IMAGE=control-base --build-arg HOST_IMAGE=host-base .
		done
		docker save -o ../images.tar recoup-control:dev recoup-host:dev postgres:17 pause:local`)
}
