#!/bin/sh
# Makes the development Secrets in a directory, for `kubectl apply -k DIR`, and the
# file DIR/env, which points the CLI at port-forwards. A second run renews the
# services' certificates, and keeps the authority, the tokens and the password.
set -eu
[ $# = 1 ] || { echo "usage: $0 DIR" >&2; exit 2; }
umask 077
mkdir -p "$1"
cd "$1"

# openssl reports its progress on stderr.
quietly() { said=$("$@" 2>&1) || { echo "$said" >&2; exit 1; }; }
key() { [ -s "$1.key" ] || quietly openssl ecparam -name prime256v1 -genkey -noout -out "$1.key"; }

# certificate NAME USES NAMES
certificate() {
	key "$1"
	printf '%s\n' basicConstraints=CA:FALSE keyUsage=digitalSignature "extendedKeyUsage=$2" "subjectAltName=$3" >"$1.ext"
	quietly openssl req -new -key "$1.key" -subj "/CN=$1" -out "$1.csr"
	quietly openssl x509 -req -in "$1.csr" -extfile "$1.ext" -CA ca.crt -CAkey ca.key -CAcreateserial -sha256 -days 365 -out "$1.crt"
	rm "$1.ext" "$1.csr"
}

if [ ! -s ca.crt ]; then
	key ca
	printf '%s\n' '[req]' distinguished_name=req '[ca]' basicConstraints=critical,CA:TRUE keyUsage=critical,keyCertSign subjectKeyIdentifier=hash >ca.conf
	quietly openssl req -x509 -key ca.key -subj "/CN=Recoup development" -config ca.conf -extensions ca -sha256 -days 3650 -out ca.crt
	rm ca.conf
fi
for service in launch recovery; do
	certificate $service serverAuth,clientAuth "DNS:$service.recoup.svc.cluster.local,DNS:localhost"
done
certificate monitor serverAuth DNS:monitor.recoup.svc.cluster.local,DNS:localhost
# Agents can read this key. With clientAuth it would let them call every service.
certificate hosts serverAuth 'DNS:*.hosts.recoup.svc.cluster.local'

for name in write read hosts-read password; do
	[ -s $name ] || { value=$(openssl rand -hex 32); printf %s "$value" >$name; }
done
printf 'postgres://recoup:%s@postgres.recoup.svc.cluster.local:5432/postgres?sslmode=disable' "$(cat password)" >url

cat >kustomization.yaml <<END
namespace: recoup
generatorOptions: {disableNameSuffixHash: true}
secretGenerator:
  - {name: tokens, files: [write, read, hosts-read]}
  - {name: database, files: [url, password]}
END
for service in launch recovery hosts monitor; do
	echo "  - {name: $service-tls, type: kubernetes.io/tls, files: [tls.crt=$service.crt, tls.key=$service.key, ca.crt]}"
done >>kustomization.yaml

cat >env <<END
export RECOUP_SERVER=tls://localhost:7100 RECOUP_RECOVERY_SERVER=tls://localhost:7200
export RECOUP_TLS_CA='$(pwd | sed "s/'/'\\\\''/g")/ca.crt'
export RECOUP_TOKEN=$(cat write)
END
