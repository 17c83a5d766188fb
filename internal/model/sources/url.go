package sources

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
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

// IsSSH reports whether git reaches a URL through ssh.
func IsSSH(remote string) bool {
	return strings.HasPrefix(remote, "ssh://") || !strings.Contains(remote, "://") && scpLike.MatchString(remote)
}

// Project is a repository on a forge.
type Project struct {
	Host, Owner, Name string
}

// HasNameOf compares two projects but for their hosts, of which one forge may have several spellings.
func (p Project) HasNameOf(other Project) bool {
	return strings.EqualFold(p.Owner+"/"+p.Name, other.Owner+"/"+other.Name)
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

// URL returns the project's page, which git also clones from.
func (p Project) URL() string { return fmt.Sprintf("https://%s/%s/%s", p.Host, p.Owner, p.Name) }
