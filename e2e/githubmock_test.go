package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// reviewHub is as much of GitHub as the life of acme/shop's first pull request takes, in the
// shapes of the REST API's documentation. Its lists have two items to a page.
type reviewHub struct {
	t testing.TB
	// headRepo is the folder of the repository that has the branch.
	headRepo string
	// logs is another server, as GitHub's store of logs is.
	logs *httptest.Server

	mu sync.Mutex
	// opened is the request that opened the pull request.
	opened  map[string]json.RawMessage
	merged  bool
	lists   map[string][]string
	jobs    map[string][]hubJob
	replies []string
	// intercept, if set, may answer a request instead.
	intercept         func(http.ResponseWriter, *http.Request) (answered bool)
	unchanged, reruns int
}

type hubJob struct {
	id              int
	conclusion, log string
}

func newReviewHub(t testing.TB, headRepo string) (hub *reviewHub, apiURL string) {
	hub = &reviewHub{t: t, headRepo: headRepo, lists: map[string][]string{}, jobs: map[string][]hubJob{}}
	hub.logs = httptest.NewServer(http.HandlerFunc(hub.serveLog))
	api := httptest.NewServer(hub)
	t.Cleanup(hub.logs.Close)
	t.Cleanup(api.Close)
	return hub, api.URL
}

func (h *reviewHub) with(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *reviewHub) branch() string {
	var head string
	_ = json.Unmarshal(h.opened["head"], &head) // Before it is opened there is none.
	return head[strings.IndexByte(head, ':')+1:]
}

func (h *reviewHub) head() string {
	out, _ := exec.Command("git", "-C", h.headRepo, "rev-parse", "refs/heads/"+h.branch()).Output()
	return strings.TrimSpace(string(out))
}

// setJobs gives the head commit its jobs of Actions.
func (h *reviewHub) setJobs(jobs ...hubJob) { h.with(func() { h.jobs[h.head()] = jobs }) }

// say adds a comment to one of the lists, with more of its fields as JSON.
func (h *reviewHub) say(list, login, body, fields string) {
	kind := "User"
	if strings.HasSuffix(login, "[bot]") {
		kind = "Bot"
	}
	h.lists[list] = append(h.lists[list], fmt.Sprintf(`{"id": %d, "user": {"login": %q, "type": %q}, "body": %q, "author_association": "MEMBER",
		"created_at": "2100-01-01T00:00:00Z", "submitted_at": "2100-01-01T00:00:00Z" %s}`, len(h.lists[list])+1, login, kind, body, fields))
}

func (h *reviewHub) serveLog(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Header.Get("Authorization") != "" {
		h.t.Error("the token was sent to the store of logs")
	}
	for _, job := range h.jobs[h.head()] {
		if r.URL.Path == fmt.Sprint("/", job.id) {
			fmt.Fprint(w, strings.Repeat("2030-01-01T00:00:00.0000000Z noise\n", 50_000), job.log)
		}
	}
}

func (h *reviewHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer from-gh" || r.Header.Get("X-GitHub-Api-Version") == "" {
		http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
		return
	}
	if h.intercept != nil && h.intercept(w, r) {
		return
	}
	path := strings.TrimPrefix(r.URL.Path, "/repos/acme/shop/")
	if r.Method != http.MethodGet {
		h.post(w, r, path)
		return
	}
	if job, isLog := strings.CutSuffix(strings.TrimPrefix(path, "actions/jobs/"), "/logs"); isLog {
		http.Redirect(w, r, h.logs.URL+"/"+job+"?signature=short-lived", http.StatusFound)
		return
	}
	body := h.get(w, r, path)
	if body == "" {
		http.Error(w, `{"message": "Not Found"}`, http.StatusNotFound)
		return
	}
	etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256([]byte(body)))
	w.Header().Set("ETag", etag)
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if r.Header.Get("If-None-Match") == etag {
		h.unchanged++
		w.WriteHeader(http.StatusNotModified)
		return
	}
	fmt.Fprint(w, body)
}

func (h *reviewHub) post(w http.ResponseWriter, r *http.Request, path string) {
	var asked map[string]json.RawMessage
	_ = json.NewDecoder(r.Body).Decode(&asked) // A rerun has no body.
	w.WriteHeader(http.StatusCreated)
	switch path {
	case "pulls":
		h.opened = asked
		fmt.Fprint(w, h.pull())
	case "issues/1/comments":
		var body string
		_ = json.Unmarshal(asked["body"], &body) // The test looks at what this leaves.
		h.replies = append(h.replies, body)
		h.say(path, "dev", body, "")
	case "actions/runs/77/rerun-failed-jobs":
		h.reruns++
	default:
		h.t.Errorf("Recoup sent %s %s", r.Method, r.URL)
	}
}

func (h *reviewHub) pull() string {
	state := "open"
	if h.merged {
		state = "closed"
	}
	return fmt.Sprintf(`{"html_url": "%s/pull/1", "number": 1, "state": %q, "merged": %t, "mergeable": null,
		"head": {"ref": %q, "sha": %q, "repo": {"full_name": "dev/shop"}}, "base": {"ref": "main", "repo": {"full_name": "acme/shop"}}}`,
		shopURL, state, h.merged, h.branch(), h.head())
}

func (h *reviewHub) get(w http.ResponseWriter, r *http.Request, path string) string {
	parts := strings.Split(path, "/")
	jobsOf := func(commit, fields string) (all []string) {
		for _, job := range h.jobs[commit] {
			all = append(all, fmt.Sprintf(`{"id": %d, "name": "job %d", "status": "completed", "conclusion": %q %s}`, job.id, job.id%10, job.conclusion, fields))
		}
		return all
	}
	switch {
	case r.URL.Path == "/repos/dev/shop":
		return `{"full_name": "dev/shop", "default_branch": "main", "fork": true, "parent": {"full_name": "acme/shop", "default_branch": "main"}}`
	case path == "pulls" && h.opened != nil:
		return "[" + h.pull() + "]"
	case path == "pulls/1":
		return h.pull()
	case path == "pulls", strings.HasSuffix(path, "/comments"), strings.HasSuffix(path, "/reviews"):
		return page(w, r, h.lists[path])
	case strings.HasSuffix(path, "/check-runs"):
		return `{"check_runs": ` + page(w, r, jobsOf(parts[1], `, "app": {"slug": "github-actions"}, "output": {"title": "Its own title"}`)) + `}`
	case strings.HasSuffix(path, "/status"):
		return `{"state": "pending", "statuses": []}`
	case strings.HasSuffix(path, "/annotations"):
		return `[{"path": "f", "start_line": 3, "annotation_level": "failure", "message": "an annotation"}]`
	case path == "actions/runs" && len(h.jobs[r.FormValue("head_sha")]) > 0:
		return `{"workflow_runs": [{"id": 77, "status": "completed"}]}`
	case path == "actions/runs":
		return `{"workflow_runs": []}`
	case path == "actions/runs/77/jobs":
		return `{"jobs": ` + page(w, r, jobsOf(h.head(), "")) + `}`
	case strings.HasPrefix(path, "actions/jobs/"):
		return `{"run_id": 77}`
	case path == "collaborators/mate/permission":
		return `{"permission": "write", "role_name": "maintain"}`
	case strings.HasPrefix(path, "collaborators/"):
		return `{"permission": "read", "role_name": "triage"}`
	}
	return ""
}

func page(w http.ResponseWriter, r *http.Request, items []string) string {
	const size = 2
	number, _ := strconv.Atoi(r.FormValue("page")) // The first may be asked for with no number.
	number = max(number, 1)
	items = items[min((number-1)*size, len(items)):]
	if len(items) > size {
		items = items[:size]
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.Path, number+1))
	}
	return "[" + strings.Join(items, ",") + "]"
}
