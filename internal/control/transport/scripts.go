package transport

import (
	"fmt"
	"strings"
)

// Marker begins each line that is meant for Recoup. What comes before is a login script's chatter.
const Marker = "recoup-host:"

// What a host can say after the marker.
const (
	// Ready is followed by gRPC.
	Ready = "ready"
	// absent is followed by the platform, as Node.js names it.
	absent   = "absent"
	noNode   = "no-node"
	uploaded = "uploaded"
)

// A host need have nothing but a shell, git and Node.js, so the scripts use no
// other program. They are one line, since csh takes no newline in quotes.
func oneLine(script string) string { return strings.Join(strings.Fields(script), " ") }

// prelude sets d to the state folder, and finds a node that only an interactive
// login shell knows of, as nvm has it. A container has no $SHELL, so bash is asked too.
// Reading stops at the answer, since a login script's background job keeps the pipe open.
const prelude = `d=${RECOUP_HOST_HOME:-$HOME/.local/state/recoup-host};
	for login in "${SHELL:-sh}" bash; do
		command -v node >/dev/null && break;
		found=$("$login" -ilc 'echo; echo "recoup-path:$PATH"' </dev/null 2>/dev/null |
			while IFS= read -r line; do case $line in recoup-path:*) printf %s "${line#*:}"; break;; esac; done);
		PATH=${found:+$found:}$PATH;
	done;
	export PATH;`

func connectScript(hash string) string {
	return oneLine(fmt.Sprintf(`%s
		if [ -x "$d/bin/%[2]s" ]; then RECOUP_HOME=$d exec "$d/bin/%[2]s" host connect; fi;
		echo; node -p '"%[3]s %[4]s " + process.platform + "/" + process.arch' || echo "%[3]s %[5]s"`,
		prelude, hash, Marker, absent, noNode))
}

// uploadScript checks what arrives before it takes the name, so a cut connection leaves no half of a program.
func uploadScript(hash string) string {
	return oneLine(fmt.Sprintf(`%s node -e '
		const fs = require("fs"), [, dir, hash] = process.argv, parts = [];
		process.stdin.on("data", (part) => parts.push(part)).on("end", () => {
			const all = Buffer.concat(parts), temp = dir + "/." + process.pid;
			if (require("crypto").createHash("sha256").update(all).digest("hex").startsWith(hash) === false) process.exit(1);
			fs.mkdirSync(dir, {recursive: true, mode: 0o700});
			try { fs.writeFileSync(temp, all, {mode: 0o700, flush: true}); fs.renameSync(temp, dir + "/" + hash); } finally { fs.rmSync(temp, {force: true}); }
			console.log("\n%s %s");
		})' "$d/bin" %s`, prelude, Marker, uploaded, hash))
}
