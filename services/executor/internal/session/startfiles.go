package session

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/host/fingerprint"
)

// An agent that was started ahead of its prompt is kept only if the files that it read then are
// unchanged. Every agent is held to the files of all the known ones, since users wrap them in commands.

// settingsFolder is where an agent keeps a user's settings, among its logs and conversations.
type settingsFolder struct {
	// variable names the folder, which is else inHome.
	variable, inHome string
	// patterns match the settings in it.
	patterns []string
}

var settingsFolders = []settingsFolder{
	{"CLAUDE_CONFIG_DIR", ".claude", []string{
		"*.md", "settings*.json", ".credentials.json", "agents", "commands", "hooks", "output-styles", "rules", "skills", "workflows",
		"plugins/installed_plugins*.json",
	}},
	{"CODEX_HOME", ".codex", []string{"*.md", "*.toml", ".env", "auth.json", "hooks.json", "agents", "rules", "skills/[^.]*"}},
	{"", ".gemini", []string{"*.md", ".env", "settings.json", "oauth_creds.json", "trustedFolders.json", "commands", "extensions", "skills"}},
	{"OPENCODE_CONFIG_DIR", ".config/opencode", []string{"*.md", "*.json*", "agent*", "command*", "plugin*", "skill*"}},
	{"", "", []string{".agents", ".local/share/opencode/auth.json", ".bash_profile", ".bashrc", ".profile", ".zshenv", ".zshrc"}},
}

// inheritedNames are read in every folder above the one that an agent works in.
var inheritedNames = []string{"AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", ".env", ".mcp.json"}

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]`)

// addUsersFiles adds what agents read outside the worktree that dir is in.
func addUsersFiles(sum fingerprint.Builder, env environ.Env, dir, repository string) {
	home := cmp.Or(env.Get("HOME"), env.Get("USERPROFILE"))
	for _, folder := range settingsFolders {
		top := cmp.Or(env.Get(folder.variable), filepath.Join(home, folder.inHome))
		for _, pattern := range folder.patterns {
			sum.Matches(top, pattern)
		}
	}
	for above := dir; above != filepath.Dir(above); {
		above = filepath.Dir(above)
		for _, name := range inheritedNames {
			sum.Files(filepath.Join(above, name))
		}
	}
	sum.Files("/etc/claude-code", "/etc/codex", "/etc/gemini-cli")

	// Claude writes to this file at each start, and shares a repository's memory among its worktrees.
	claudeDir := env.Get("CLAUDE_CONFIG_DIR")
	sum.JSONKeys(filepath.Join(cmp.Or(claudeDir, home), ".claude.json"), "mcpServers", "primaryApiKey")
	if filepath.IsAbs(repository) {
		memory := filepath.Join("projects", notAlphanumeric.ReplaceAllString(repository, "-"), "memory", "MEMORY.md")
		sum.Files(filepath.Join(cmp.Or(claudeDir, filepath.Join(home, ".claude")), memory), filepath.Join(repository, ".claude", "settings.local.json"))
	}
}

// firstFiles returns the fingerprint of a worktree's top-level files and dot-folders.
func firstFiles(dir string) fingerprint.Sum {
	sum := fingerprint.New()
	entries, _ := os.ReadDir(dir) // No agent starts in a folder that cannot be read.
	for _, entry := range entries {
		if !entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			sum.Files(filepath.Join(dir, entry.Name()))
		}
	}
	return sum.Sum()
}
