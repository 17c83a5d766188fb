package permission

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// These are allowed only one command at a time: their arguments are other
// commands, or say what is destroyed or sent away.
var (
	riskyPrograms = strings.Fields(`
		. awk bash builtin busybox bunx cd chgrp chmod chown command cp curl dash dd deno doas docker env eval exec
		find fish gawk kill killall ksh kubectl ln mv nc nice node nohup npx perl php pkill pnpx podman
		powershell pwsh rm rmdir rsync ruby scp sed setsid sh shred source ssh su sudo tar tee time timeout
		truncate uvx watch wget xargs zsh`)
	riskyPrefixes = []string{
		"bundle exec", "gh api", "git branch", "git checkout", "git clean", "git config", "git push", "git rebase",
		"git lfs", "git notes", "git reflog", "git remote", "git tag",
		"git reset", "git restore", "git rm", "git stash", "git submodule", "git worktree", "npm exec",
		"npm publish", "npm x", "pnpm dlx", "pnpm exec", "yarn dlx", "yarn exec",
	}
)

// These act on a service, and their verb follows a noun, as in `gh pr view`. Only verbs that read get a pattern.
var (
	servicePrograms = strings.Fields("aws az doctl fly gcloud gh glab gsutil helm heroku tea terraform")
	readingVerbs    = strings.Fields("checks diff list ls show status view")
)

// plainPrograms take files or text, so their first argument is no subcommand.
var plainPrograms = strings.Fields("cat diff echo grep head ls mkdir printf pwd pytest rg tail touch wc which")

var (
	programName = regexp.MustCompile(`^[\w./+-]+$`)
	subcommand  = regexp.MustCompile(`^[A-Za-z][\w:.-]{0,40}$`)
	python      = regexp.MustCompile(`^python[\d.]*$`)
)

// Offer returns patterns that would allow a line and others like it, such as "go test *".
// It returns none for a line that should be allowed only as it stands.
func (p Policy) Offer(line string) (patterns []string) {
	parts, plain := split(line)
	if !plain {
		return nil
	}
	for _, words := range parts {
		more := []string{generalize(words)}
		isAllowed := p.allowsWords(words, true)
		p.hasMoved = p.hasMoved || words[0] == "cd"
		if isAllowed {
			continue
		} else if inner, ok := unwrapShell(words); ok {
			more = p.Offer(inner)
		}
		if len(more) == 0 || more[0] == "" {
			return nil
		}
		for _, pattern := range more {
			if !slices.Contains(patterns, pattern) {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// generalize returns the pattern for one command, or "" if it has none.
func generalize(words []string) string {
	program, kept := path.Base(words[0]), 2
	switch {
	case !programName.MatchString(words[0]), slices.Contains(riskyPrograms, program):
		return ""
	case slices.Contains(plainPrograms, program):
		kept = 1
	case len(words) == 1:
		return words[0] // Nothing shows what its arguments could make it do.
	case python.MatchString(program):
		if len(words) < 3 || words[1] != "-m" || !subcommand.MatchString(words[2]) {
			return ""
		}
		kept = 3
	case !subcommand.MatchString(words[1]), slices.Contains(riskyPrefixes, program+" "+words[1]):
		return "" // An option before the subcommand, as in `git -c …`, could stand before any.
	case slices.Contains(servicePrograms, program):
		if len(words) < 3 || !slices.Contains(readingVerbs, words[2]) {
			return ""
		}
		kept = 3
	case words[1] == "run":
		if len(words) < 3 || !subcommand.MatchString(words[2]) || slices.Contains(riskyPrograms, words[2]) || python.MatchString(words[2]) {
			return ""
		}
		kept = 3
	}
	return strings.Join(words[:kept], " ") + " *"
}
