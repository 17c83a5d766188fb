#!/bin/sh
# Imports base images made of this machine's programs, in place of a registry's.
# The arguments are Go's root and a build cache.
set -eu

# base IMAGE PATH PROGRAM... takes the programs, their libraries and what is in ./root.
base() {
	image=$1 path=$2
	shift 2
	mkdir -p root/bin root/etc root/tmp
	chmod 1777 root/tmp
	for program; do
		program=$(which "$program")
		cp -L "$program" root/bin/
		ldd "$program" 2>/dev/null | grep -o '/[^ ]*\.so[^ ]*' | xargs -r cp -L --parents -t root
	done
	tar -cC root . | docker import -c "ENV PATH=$path" -c "$settings" - "$image"
	rm -r root
}

mkdir root
cp -a "$1/." root/go
cp -a "$2" root/cache
settings='ENV GOCACHE=/cache GOPATH=/tmp/go' base go-base /go/bin:/bin sh

settings='WORKDIR /' base control-base /bin

mkdir -p root/usr/lib/git-core
ln -s /bin/git root/usr/lib/git-core/git
settings='WORKDIR /' base host-base /bin sh git "$(git --exec-path)/git-remote-http" cat grep sleep stat touch ./bin/testagent

# The shell reaps orphans, as the real pause program does.
settings='ENTRYPOINT ["sh", "-c", "sleep infinity; exit"]' base pause:local /bin sh sleep

postgres=$(printf '%s\n' /usr/lib/postgresql/* | sort -V | tail -n 1)
mkdir -p root/etc
echo postgres:x:999:999::/:/bin/sh >root/etc/passwd
tar -cC / ".$postgres" "./usr/share/postgresql/${postgres##*/}" ./usr/share/zoneinfo | tar -xC root
# It has the name that the overlay asks for, whatever its version.
settings='WORKDIR /' base postgres:17 "$postgres/bin:/bin" sh mv rm "$postgres/bin/postgres" "$postgres/bin/initdb" "$postgres/bin/pg_isready"
