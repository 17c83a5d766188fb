//go:build realagents && linux

package e2e

// realAgent is what it takes to drive a built-in profile from the mock model.
type realAgent struct {
	name string
	// env points the agent at the mock, with a key.
	env func(url string) []string
	// model is one of its choices but not its default, and the mock sees wireModel for it.
	model, wireModel string
	// login is part of what a user with no credentials is told.
	login string
	// settings is a script that shortens the agent's retries. It runs in the user's home.
	settings string
	// subscription are the variables of a login whose limits have an end.
	subscription []string
	// tellsReset is set if the agent passes on when a usage limit ends.
	tellsReset bool
	// conceals are the troubles after which the agent ends its turn as if all were well.
	conceals []trouble

	create func(path, line string) move
	run    func(command string) move
	// use calls a tool of Recoup's MCP server.
	use func(tool string, input object) move
}

const mockKey = "not-a-real-key"

var realAgents = []realAgent{
	{
		name: "claude", model: "haiku", wireModel: "haiku", login: "ANTHROPIC_API_KEY",
		subscription: []string{"ANTHROPIC_API_KEY=", "CLAUDE_CODE_OAUTH_TOKEN=" + mockKey},
		tellsReset:   true,
		env: func(url string) []string {
			return []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + mockKey, "CLAUDE_CODE_MAX_RETRIES=0"}
		},
		create: func(path, line string) move {
			return move{tool: "Write", input: object{"file_path": path, "content": line + "\n"}}
		},
		run: func(command string) move { return move{tool: "Bash", input: object{"command": command}} },
		use: func(tool string, input object) move { return move{tool: "mcp__recoup__" + tool, input: input} },
	},
	{
		name: "codex", model: "gpt-5.5", wireModel: "gpt-5.5", login: "codex login",
		tellsReset: true,
		env: func(url string) []string {
			return []string{
				"CODEX_API_KEY=" + mockKey, `DEFAULT_AUTH_REQUEST={"methodId":"api-key"}`, "MODEL_PROVIDER=mock",
				"CODEX_CONFIG=" + toJSON(object{"model_provider": "mock", "model_providers": object{
					"mock": object{
						"name": "mock", "base_url": url + "/v1", "wire_api": "responses",
						"request_max_retries": 0, "stream_max_retries": 0,
					},
				}}),
			}
		},
		create: func(path, line string) move {
			return move{tool: "apply_patch", input: "*** Begin Patch\n*** Add File: " + path + "\n+" + line + "\n*** End Patch\n"}
		},
		// Its sandbox is read-only, and the model must ask to leave it.
		run: func(command string) move {
			return move{tool: "exec_command", input: object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It writes a file."}}
		},
		use: func(tool string, input object) move { return move{namespace: "mcp__recoup", tool: tool, input: input} },
	},
	{
		name: "gemini", model: "gemini-2.5-pro", wireModel: "gemini-2.5-pro", login: "GEMINI_API_KEY",
		settings: `mkdir .gemini; echo '{"general": {"maxAttempts": 1}}' >.gemini/settings.json`,
		conceals: []trouble{cutOff, blocked},
		env: func(url string) []string {
			return []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=" + mockKey}
		},
		create: func(path, line string) move {
			return move{tool: "write_file", input: object{"file_path": path, "content": line + "\n"}}
		},
		run: func(command string) move { return move{tool: "run_shell_command", input: object{"command": command}} },
		use: func(tool string, input object) move { return move{tool: "mcp_recoup_" + tool, input: input} },
	},
	{
		name: "opencode", model: "mock/large", wireModel: "large",
		conceals: []trouble{cutOff},
		env: func(url string) []string {
			return []string{"OPENCODE_CONFIG_CONTENT=" + toJSON(object{"model": "mock/small", "provider": object{"mock": object{
				"npm": "@ai-sdk/anthropic", "options": object{"baseURL": url + "/v1", "apiKey": mockKey},
				"models": object{"small": object{}, "large": object{}},
			}}})}
		},
		create: func(path, line string) move {
			return move{tool: "write", input: object{"filePath": path, "content": line + "\n"}}
		},
		run: func(command string) move {
			return move{tool: "bash", input: object{"command": command, "description": "Runs a command"}}
		},
		use: func(tool string, input object) move { return move{tool: "recoup_" + tool, input: input} },
	},
}
