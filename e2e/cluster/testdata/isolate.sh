#!/bin/sh
# Prepares new network and mount namespaces for a node whose address is $1.
set -eu

ip link set lo up
ip link add node type bridge
ip address add "$1/24" dev node
ip link set node up
ip route add default dev node

for dir in /run /var/lib /var/log; do
	mount -t tmpfs tmpfs $dir
done

# cover PATH TEXT
cover() {
	file=$(mktemp -p /run)
	echo "$2" >"$file"
	chmod 644 "$file"
	mount --bind "$file" "$1"
}
# The kubelet rewrites these for the whole machine, unless they already read so.
cover /proc/sys/vm/overcommit_memory 1
cover /proc/sys/vm/panic_on_oom 0
cover /proc/sys/kernel/panic 10
cover /proc/sys/kernel/panic_on_oops 1
cover /proc/sys/kernel/keys/root_maxkeys 1000000
cover /proc/sys/kernel/keys/root_maxbytes 25000000
# The CLI then finds the Services by the names in their certificates.
cover /etc/resolv.conf "nameserver $1"

mount --make-rshared /
