package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/webclient"
	"github.com/recoup/recoup/internal/model/sources"
)

const (
	gitHubHost = "github.com"
	gitHubAPI  = "https://api.github.com"

	callTimeout    = 20 * time.Second
	programTimeout = 10 * time.Second
)

// Dialer finds forges as a caller is set up for them.
type Dialer struct {
	Env       environ.Env
	Processes *proc.Supervisor
	// Memory may be nil, for a call or two.
	Memory *Memory
}

// For returns the forge at a host, or ErrUnknown. A token goes only to the API that the user
// has named for it, and never to a host that merely a URL names.
func (d Dialer) For(ctx context.Context, host string) (Forge, error) {
	for _, kind := range []string{"GITEA", "FORGEJO"} {
		if server, err := url.Parse(d.Env.Get(kind + "_URL")); err == nil && server.Host != "" && strings.EqualFold(server.Hostname(), withoutPort(host)) {
			return &gitea{server: server.String(), host: host, http: d.client(server, "token", d.Env.Get(kind+"_TOKEN"))}, nil
		}
	}
	api, token := d.gitHubAPI(ctx, host)
	if api == "" {
		return nil, ErrUnknown
	}
	address, err := url.Parse(api)
	if err != nil || address.Host == "" {
		return nil, &RefusedError{Message: "GITHUB_API_URL must be a URL such as https://HOST/api/v3"}
	}
	return newGitHub(api, host, d.client(address, "Bearer", token))
}

// Get looks up one pull request.
func (d Dialer) Get(ctx context.Context, pr sources.PullRequest) (PullRequest, error) {
	f, err := d.For(ctx, pr.Host)
	if err != nil {
		return PullRequest{}, err
	}
	return f.Get(ctx, pr)
}

// gitHubAPI returns "" for a host that is not known to be a GitHub.
func (d Dialer) gitHubAPI(ctx context.Context, host string) (api, token string) {
	api = strings.TrimRight(cmp.Or(d.Env.Get("GITHUB_API_URL"), gitHubAPI), "/")
	if host == gitHubHost || api != gitHubAPI {
		if token = cmp.Or(d.Env.Get("GH_TOKEN"), d.Env.Get("GITHUB_TOKEN")); token != "" {
			return api, token
		}
		address, err := url.Parse(api)
		if err != nil {
			return api, ""
		}
		return api, d.loginAt(ctx, strings.TrimPrefix(address.Host, "api."))
	}
	switch token = d.loginAt(ctx, host); {
	case token == "":
		return "", ""
	case strings.HasSuffix(host, ".ghe.com"):
		return "https://api." + host, token
	}
	return "https://" + host + "/api/v3", token
}

// loginAt returns the token with which gh is logged in to a host, or "".
func (d Dialer) loginAt(ctx context.Context, host string) string {
	// With these set, gh would give their token for any host.
	env := d.Env.Without("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
	return d.output(ctx, env, "gh", "auth", "token", "--hostname", host)
}

// SSHHost returns the host that ssh takes a name for.
func (d Dialer) SSHHost(ctx context.Context, name string) string {
	for line := range strings.Lines(d.output(ctx, d.Env, "ssh", "-G", "--", name)) {
		if host, found := strings.CutPrefix(line, "hostname "); found {
			name = strings.ToLower(strings.TrimSpace(host))
		}
	}
	if name == "ssh."+gitHubHost {
		return gitHubHost
	}
	return name
}

// output returns "" for a program that is missing or fails.
func (d Dialer) output(ctx context.Context, env environ.Env, argv ...string) string {
	ctx, cancel := context.WithTimeout(ctx, programTimeout)
	defer cancel()
	var out strings.Builder
	if state, err := d.Processes.Run(ctx, proc.Spec{Argv: argv, Env: env, Stdout: &out}); err != nil || !state.Success() {
		return ""
	}
	return strings.TrimSpace(out.String())
}

func (d Dialer) client(api *url.URL, scheme, token string) *http.Client {
	t := &transport{next: webclient.New(d.Env).Transport, api: api, memory: cmp.Or(d.Memory, new(Memory))}
	if token = strings.TrimSpace(token); token != "" {
		t.authorization = scheme + " " + token
	}
	return &http.Client{Transport: t, Timeout: callTimeout}
}

func withoutPort(host string) string { return (&url.URL{Host: host}).Hostname() }
