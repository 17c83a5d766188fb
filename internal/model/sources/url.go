package sources

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/apierr"
)

// As git has it, a colon before any slash makes a URL. One letter is a drive.
var urlLike = regexp.MustCompile(`^[^/\\]{2,}?:`)

// IsURL reports whether git would read a repository's name as a URL, and not as a path.
func IsURL(repository string) bool { return urlLike.MatchString(repository) }

var (
	schemes = []string{"https", "http", "ssh", "git", "file"}
	// Neither part may begin with a dash, which ssh would read as an option, and
	// a second colon would name a helper program.
	scpLike = regexp.MustCompile(`^(?:\w[\w.-]*@)?(\w[\w.-]*):([^-:].*)$`)
)

func cleanURL(given string) (clean, secret string, err error) {
	if !strings.Contains(given, "://") && scpLike.MatchString(given) {
		return given, "", nil
	}
	// No error quotes the URL, which may hold a password.
	u, err := url.Parse(given)
	if err != nil || !slices.Contains(schemes, u.Scheme) || !strings.Contains(given, "://") || u.RawQuery != "" || u.Fragment != "" ||
		u.Host == "" && u.Scheme != "file" || strings.HasPrefix(u.Host, "-") || strings.HasPrefix(u.User.Username(), "-") {
		return "", "", apierr.Invalid("a repository's URL must be like https://HOST/PATH or USER@HOST:PATH, with one of the schemes %s and no query", strings.Join(schemes, ", "))
	}
	if _, hasPassword := u.User.Password(); u.Scheme == "ssh" && hasPassword {
		return "", "", apierr.Invalid("ssh takes no password in a URL; use a key")
	} else if u.User == nil || u.Scheme == "ssh" {
		return given, "", nil
	}
	u.User = nil
	return u.String(), SecretVariable(u.String()) + "=" + given, nil
}

// Portable returns a remote's URL as another host may have it: without credentials,
// and empty if it means something only here.
func Portable(remote string) string {
	clean, _, err := cleanURL(remote)
	if err != nil || !IsURL(remote) || strings.HasPrefix(remote, "file:") {
		return ""
	}
	return clean
}

// SecretVariable names the variable that holds a URL with its credentials.
func SecretVariable(cleanURL string) string {
	return fmt.Sprintf("%s%.8X", environ.URLSecretPrefix, sha256.Sum256([]byte(cleanURL)))
}

// Project is a repository on GitHub, or on a server like it.
type Project struct {
	Host, Owner, Name string
}

var projectPath = regexp.MustCompile(`(?:^|/)(\w[\w.-]*)/([\w.-]*?\w)(?:\.git)?/?$`)

// ProjectOf reads a remote's URL.
func ProjectOf(remote string) (Project, bool) {
	var host, path string
	if u, err := url.Parse(remote); err == nil && u.Host != "" {
		host, path = u.Hostname(), u.Path
	} else if match := scpLike.FindStringSubmatch(remote); match != nil && !strings.Contains(remote, "://") {
		host, path = match[1], match[2]
	}
	match := projectPath.FindStringSubmatch(path)
	if match == nil {
		return Project{}, false
	}
	return Project{strings.ToLower(host), match[1], match[2]}, true
}

// PullRequest names one pull request.
type PullRequest struct {
	Project
	Number int
}

// It may have been copied from any of the page's tabs.
var pullRequestURL = regexp.MustCompile(`^(?:https?://)?(?:www\.)?([\w.:-]+)/(\w[\w.-]*)/([\w.-]*\w)/pull/([1-9]\d{0,8})(?:[/?#].*)?$`)

// ParsePullRequest reads the address of a pull request's page.
func ParsePullRequest(address string) (PullRequest, error) {
	match := pullRequestURL.FindStringSubmatch(strings.TrimSpace(address))
	if match == nil {
		return PullRequest{}, apierr.Invalid("a pull request is named by its URL, such as https://github.com/OWNER/REPO/pull/12")
	}
	number, _ := strconv.Atoi(match[4])
	return PullRequest{Project{strings.ToLower(match[1]), match[2], match[3]}, number}, nil
}

// URL returns the project's page, which git also clones from.
func (p Project) URL() string { return fmt.Sprintf("https://%s/%s/%s", p.Host, p.Owner, p.Name) }

// URL returns the pull request's page.
func (p PullRequest) URL() string { return fmt.Sprintf("%s/pull/%d", p.Project.URL(), p.Number) }
