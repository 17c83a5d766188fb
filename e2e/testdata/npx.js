#!/usr/bin/env node
// Stands in for npx on a host: it has stale metadata offline, and installs the test agent online.
const fs = require("fs"), home = process.env.HOME, args = process.argv.slice(2)
if (args.includes("--offline")) return console.log("npm settings: " + JSON.stringify({ cache: home + "/.npm" }))

fs.appendFileSync(home + "/npx.log", args.join(" ") + "\n")
if (!args.includes("--prefer-online")) {
  const signature = "npm error code ETARGET\nnpm error notarget No matching version found for agent@1.0.1.\n"
  fs.appendFileSync(home + "/npx.log", signature)
  process.stderr.write(signature)
  process.exit(1)
}
const tree = process.env.RECOUP_NPM_TREE
for (const [name, text] of Object.entries({
  "fresh": "",
  "node_modules/agent/package.json": '{"bin": "start"}',
  "node_modules/.bin/agent": "#!/bin/sh\necho $0 >>$HOME/ran\nexec testagent\n",
})) {
  fs.mkdirSync(require("path").dirname(`${tree}/${name}`), { recursive: true })
  fs.writeFileSync(`${tree}/${name}`, text, { mode: 0o755 })
}
