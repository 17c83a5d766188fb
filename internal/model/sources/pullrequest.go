package sources

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
)

// PullRequest names one pull request.
type PullRequest struct {
	Project
	Number int
	// giteaRoot is the address of a Gitea or Forgejo, which may use http or lie in a folder. It is empty for GitHub.
	giteaRoot string
}

// Either may have been copied from any of the page's tabs.
var (
	onGitHub = regexp.MustCompile(`^(?:https?://)?(?:www\.)?([\w.:-]+)/(\w[\w.-]*)/([\w.-]*\w)/pull/([1-9]\d{0,8})(?:[/?#].*)?$`)
	onGitea  = regexp.MustCompile(`^(https?://)?([\w.:-]+)((?:/\w[\w.-]*)*?)/(\w[\w.-]*)/([\w.-]*\w)/pulls/([1-9]\d{0,8})(?:[/?#].*)?$`)
)

// ParsePullRequest reads the address of a pull request's page.
func ParsePullRequest(address string) (pr PullRequest, _ error) {
	address = strings.TrimSpace(address)
	if match := onGitHub.FindStringSubmatch(address); match != nil {
		pr.Project = Project{Host: strings.ToLower(match[1]), Owner: match[2], Name: match[3]}
		pr.Number, _ = strconv.Atoi(match[4])
		return pr, nil
	}
	if match := onGitea.FindStringSubmatch(address); match != nil {
		pr.Project = Project{Host: strings.ToLower(match[2]), Owner: match[4], Name: match[5]}
		pr.Number, _ = strconv.Atoi(match[6])
		pr.giteaRoot = cmp.Or(match[1], "https://") + pr.Host + match[3]
		return pr, nil
	}
	return pr, apierr.Invalid("a pull request is named by its URL, such as https://github.com/OWNER/REPO/pull/12")
}

// RepositoryURL returns the page of the pull request's project, which git also clones from.
func (p PullRequest) RepositoryURL() string {
	if p.giteaRoot == "" {
		return p.Project.URL()
	}
	return p.giteaRoot + "/" + p.Owner + "/" + p.Name
}

// URL returns the pull request's page.
func (p PullRequest) URL() string {
	if p.giteaRoot == "" {
		return fmt.Sprintf("%s/pull/%d", p.RepositoryURL(), p.Number)
	}
	return fmt.Sprintf("%s/pulls/%d", p.RepositoryURL(), p.Number)
}
