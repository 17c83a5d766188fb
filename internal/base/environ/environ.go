// Package environ edits the variables that a child process gets.
package environ

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Env is a list of NAME=value entries. Its methods return changed copies.
type Env []string

// Own returns this process's variables as a child may have them.
func Own() Env { return Env(os.Environ()).ForChild() }

var credentials = []string{"RECOUP_TOKEN", "RECOUP_READ_TOKEN", "RECOUP_DB"}

// ForChild drops Recoup's own credentials.
func (e Env) ForChild() Env { return e.Without(credentials...) }

// UnsetCredentials drops them from this process, for a library that starts a child itself.
func UnsetCredentials() {
	for _, name := range credentials {
		os.Unsetenv(name)
	}
}

// Command is exec.CommandContext with the variables of Own.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = Own()
	return cmd
}

// OptionalPrefix begins the id of an environment that work does not wait for.
const OptionalPrefix = "optional-"

// URLSecretPrefix begins the variables that hold a source's URL with its credentials.
const URLSecretPrefix = "RECOUP_URL_SECRET_"

// SplitURLSecrets returns those variables apart from the rest.
func (e Env) SplitURLSecrets() (secrets, rest Env) {
	for _, entry := range e {
		if strings.HasPrefix(entry, URLSecretPrefix) {
			secrets = append(secrets, entry)
		} else {
			rest = append(rest, entry)
		}
	}
	return secrets, rest
}

func hasName(entry, name string) bool {
	got, _, _ := strings.Cut(entry, "=")
	return got == name || runtime.GOOS == "windows" && strings.EqualFold(got, name)
}

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if hasName(entry, name) {
			_, value, _ := strings.Cut(entry, "=")
			return value
		}
	}
	return ""
}

// Without drops the named variables. It never returns nil, which to os/exec
// means "inherit everything".
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(append(Env{}, e...), func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return hasName(entry, name) })
	})
}

// With sets variables, each given as NAME=value.
func (e Env) With(entries ...string) Env {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i], _, _ = strings.Cut(entry, "=")
	}
	return append(e.Without(names...), entries...)
}

// LookPath finds a program as a shell in dir would with these variables.
// exec.LookPath alone would search the daemon's PATH, not the caller's.
func (e Env) LookPath(program, dir string) (string, error) {
	candidates := []string{program}
	if filepath.Base(program) == program {
		candidates = filepath.SplitList(e.Get("PATH"))
		for i := range candidates {
			candidates[i] = filepath.Join(candidates[i], program)
		}
	}
	for _, candidate := range candidates {
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(dir, candidate)
		}
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}
