#!/usr/bin/env node
// A tiny ACP agent, with the parts that real ones have: a module, a dependency and a platform package.
require("./lib.js")
require("dep")
if (process.env.AGENT_FAULT === "throw") throw new Error("my own bug")
if (process.env.AGENT_FAULT === "plugin") require(process.env.HOME + "/plugin.js")

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }))
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line)
  if (method === "initialize") return send({ id, result: { protocolVersion: 1 } })
  if (method === "session/new") {
    try {
      require("native")
    } catch {
      return send({ id, error: { code: -32603, message: "no binary for this machine" } })
    }
    return send({ id, result: { sessionId: "s" } })
  }
  if (method === "session/prompt") {
    require("fs").appendFileSync(process.env.AGENT_LOG, __dirname + "\n")
    if (process.env.AGENT_REPLY) {
      const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: process.env.AGENT_REPLY } }
      send({ method: "session/update", params: { sessionId: "s", update } })
    }
    send({ id, result: { stopReason: "end_turn" } })
  }
})
