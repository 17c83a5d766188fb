package host

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/host/git"
)

const (
	gitCredentials = "git-credentials"
	// Linux refuses to start a program that has a variable of twice this.
	maxSecret = 64 << 10
)

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// withSecrets adds the files in dir, such as a mounted Secret, to some variables.
func withSecrets(env environ.Env, dir string) (environ.Env, error) {
	if dir == "" {
		return env, nil
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("--secrets: %w", err)
	}
	var credentials string
	for _, file := range files {
		name := file.Name()
		if file.IsDir() || name != gitCredentials && !variableName.MatchString(name) {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, fmt.Errorf("--secrets: %w", err)
		}
		switch value := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF")); {
		case len(value) > maxSecret || strings.ContainsRune(value, 0):
			return nil, fmt.Errorf("--secrets: %s must be text of at most 64 KiB", name)
		case name == gitCredentials:
			credentials = value
		default:
			env = env.With(name + "=" + value)
		}
	}
	return withGitCredentials(env, credentials)
}

// withGitCredentials has git answer from variables, which the redactor knows by their
// names. Git's own store would try to rewrite the file, which is read-only.
func withGitCredentials(env environ.Env, lines string) (environ.Env, error) {
	for i, line := range strings.Split(lines, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		u, err := url.Parse(line)
		if err != nil || u.User == nil || u.Host == "" {
			return nil, fmt.Errorf("--secrets: line %d of %s must be like https://USER:PASSWORD@HOST, with special characters %%-encoded", i+1, gitCredentials)
		}
		password, _ := u.User.Password()
		userVariable, passwordVariable := fmt.Sprint("RECOUP_GIT_USER_", i), fmt.Sprint("RECOUP_GIT_PASSWORD_", i)
		env = env.With(userVariable+"="+u.User.Username(), passwordVariable+"="+password)
		u.User = nil
		env = git.WithSetting(env, "credential."+u.String()+".helper",
			fmt.Sprintf(`!f() { test "$1" != get || printf 'username=%%s\npassword=%%s\n' "$%s" "$%s"; }; f`, userVariable, passwordVariable))
	}
	return env, nil
}
