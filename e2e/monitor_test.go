package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

const shop = `printf 'def total(prices, discount):\n    subtotal = sum(prices)\n    return subtotal\n' >cart.py; git add .; git commit -qm cart; git branch release`

// startRed leaves a task whose fix waits for a person.
func (u *user) startRed() *launchv1.Task {
	return u.recoup(3, "run", "Apply discounts at checkout\nsh sed -i 's/return subtotal/return subtotal + discount/' cart.py\nwrite NEWS.md Discounts now apply.\nsay The cart takes a discount now.",
		"--agent", "cmd:testagent", "--json", "--gate", `grep -q 'subtotal - discount' cart.py || { echo 'FAIL test_total: got 110, want 90'; exit 1; }`,
		"--with", "sed -i 's/ + / - /' cart.py").task()
}

func TestMonitorConfirmsAFixAndRecoversALaunch(t *testing.T) {
	t.Parallel()
	u := newUser(t, shop)
	b := u.browse(u.monitor())
	b.shows("#empty", "recoup run")
	if address := b.value("location.href + document.cookie"); strings.Contains(address, "token") || strings.Contains(address, "recoup-") {
		t.Errorf("a script can read %s", address)
	}
	b.look("empty")

	agent := []string{"--agent", "cmd:testagent", "--json"}
	u.recoup(0, append([]string{"run", "Document the pricing API\nsay Done."}, agent...)...)
	lost := u.recoup(1, append([]string{"run", "Backport the rounding fix\nsay Started.", "--repo", ".#relaese"}, agent...)...).task()
	asking := u.recoup(3, append([]string{"run", "Upgrade the test runner\nrun touch upgraded"}, agent...)...).task()
	red := u.startRed()
	for _, title := range []string{"Add an index on orders.created_at", "Split the payments module"} {
		u.recoup(0, append([]string{"run", title + "\nhang", "--detach"}, agent...)...)
	}
	b.shows("#head", "3 need you")
	b.shows("#head", "2 at work")
	b.shows("#working li:first-child", "Running")
	if order := b.value(`[...document.querySelectorAll("#waiting .badge")].map(e => e.innerText)`); order != "Fix to confirm,Question,Launch failed" {
		t.Errorf("what needs a person is: %s", order)
	}
	b.look("list")

	// By keyboard alone.
	testenv.Must(chromedp.RunResponse(b.tab, chromedp.KeyEvent("j\r")))(t)
	b.shows("#head", "Next: wait for a person")
	b.shows("#attempt-1 .added", "subtotal - discount")
	b.shows("#cause", "got 110, want 90")
	b.shows("#frozen", red.GetWorkspacePath())
	b.shows("#timeline .current", "Review")
	b.look("run")
	b.click("#confirm")
	b.shows("#ending", "the gate is green")
	b.shows("#timeline li:nth-child(8).passed", " ms")
	wantFile(t, "def total(prices, discount):\n    subtotal = sum(prices)\n    return subtotal - discount\n", red.GetWorkspacePath(), "cart.py")
	b.look("recovered")
	b.open("nav a")
	b.shows("#head", "Completed")
	b.shows("#to-changes", "+2 −1")
	b.shows(".reply", "The cart takes a discount now.")
	b.look("task")
	b.open("#runs a")
	b.confirm("#undo")
	b.shows("#ending", "undone")

	b.open(".brand")
	b.open("#row-" + lost.GetId())
	b.shows("#failure", "There is no base branch to use")
	b.look("failure")
	if own := b.value(`[...document.querySelectorAll("#base > option")].map(e => e.value + (e.selected ? "!" : ""))`); own != "main,release!" {
		t.Errorf("the user's branches are %s", own)
	}
	b.click("#pick_base_branch")
	b.shows("#head", "Completed")
	b.shows("#sources", "at release")
	b.lacks("#failure")

	b.open(".brand")
	b.open("#row-" + asking.GetId())
	b.click("[name=scope][value=task]")
	b.open("#to-changes")
	b.shows("#changes", "upgraded")
}

func TestMonitorKeepsTextAsText(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	markup := `<img src=x class=planted>` + strings.Repeat("long", 60)
	task := u.recoup(3, "run", markup[:60]+"\nsay \\e[31m"+markup+"\\e]0;title\a", "--agent", "cmd:testagent", "--json",
		"--gate", `echo '`+markup+`'; test -e tests`, "--with", `mkdir tests; printf '%s\033[2K\n' '`+markup+`' >>'tests/<b class=planted>'`).task()
	link := u.monitor()
	b := u.browse(strings.Replace(link, "/?", "/tasks/"+task.GetId()[:6]+"?", 1))
	b.shows(".reply", markup)
	if reply := b.value(`document.querySelector(".reply").textContent`); reply != markup {
		t.Errorf("the reply is %q", reply)
	}
	b.lacks(".planted")
	b.look("markup-task")
	b.open(".card a")
	b.shows(".file", "<b class=planted>")
	b.shows(".added", `\x1b[2K`)
	b.lacks(".planted")
	b.look("markup-run")

	b.do(chromedp.SendKeys(chromedp.CSS("#reason"), "not like that"))
	b.click("#reject")
	b.shows("#attempt-1", "not like that")
	b.shows("#ending", "repeated attempt 1")
	b.look("unfixed")
}

func TestMonitorShowsNoCardAfterAnNPMHeal(t *testing.T) {
	t.Parallel()
	u := newNPMUser(t, "11")
	u.env = u.env.With("AGENT_REPLY=Done.") // A turn that does nothing gets a card of its own.
	staleAgent(u)
	task := u.launch().exits(0).task()
	b := u.browse(u.monitor())
	b.shows("#head", "Nothing needs you")
	b.open("#row-" + task.GetId())
	b.shows("#conversation", "Healed by itself (stale metadata)")
	b.lacks(".card")
	b.look("healed")
}

func TestMonitorAuth(t *testing.T) {
	t.Parallel()
	u := newUser(t, shop)
	u.env = u.env.With("RECOUP_READ_TOKEN=read-token")
	task := u.startRed()
	base, token, _ := strings.Cut(u.monitor(), "/?token=")
	page := "/runs/" + task.GetRunId()
	request := func(token, method, path string, want int, headers ...string) string {
		t.Helper()
		client := &http.Client{Jar: testenv.Must(cookiejar.New(nil))(t)}
		testenv.Must(client.PostForm(base+"/sign-in", url.Values{"token": {token}, "next": {"//example.invalid"}}))(t).Body.Close() //nolint:bodyclose // It is closed.
		req := testenv.Must(http.NewRequestWithContext(t.Context(), method, base+path, strings.NewReader("proposal=stale")))(t)
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if len(headers) > 0 && headers[0] == "Host" {
			req.Host = headers[1]
		} else if len(headers) > 0 {
			req.Header.Set(headers[0], headers[1])
		}
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != want || !strings.HasPrefix(resp.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s %s %q: %s, want %d; %v", method, path, headers, resp.Status, want, resp.Header)
		}
		return string(testenv.Must(io.ReadAll(resp.Body))(t))
	}
	request("wrong", "GET", page, http.StatusUnauthorized)
	request("", "GET", page+"?live", http.StatusUnauthorized)
	request(token, "GET", page, http.StatusMisdirectedRequest, "Host", "rebound.invalid")
	request(token, "POST", page+"/cancel", http.StatusForbidden, "Origin", "http://127.0.0.1:1")
	request("read-token", "POST", page+"/cancel", http.StatusForbidden)
	for _, route := range []string{"/new", "/land", "/tasks/" + task.GetId() + "/prompt", "/tasks/" + task.GetId() + "/remove"} {
		request("read-token", "POST", route, http.StatusForbidden)
		request("wrong", "POST", route, http.StatusUnauthorized)
		request(token, "POST", route, http.StatusForbidden, "Origin", "http://127.0.0.1:1")
	}
	request("read-token", "GET", "/new", http.StatusForbidden)
	if signIn := request("from before a restart", "POST", page+"/confirm", http.StatusUnauthorized); !strings.Contains(signIn, `name="next" value="`+page+`"`) {
		t.Errorf("signing in would not lead to the run's page:\n%s", signIn)
	}
	request(token, "GET", "/tasks/ffff", http.StatusNotFound)
	if refusal := request(token, "POST", page+"/confirm", http.StatusConflict); !strings.Contains(refusal, "look at it first") {
		t.Errorf("confirming a fix that was not seen gave:\n%s", refusal)
	}
	for _, path := range []string{page, "/tasks/" + task.GetId(), "/tasks/" + task.GetId() + "/changes"} {
		if reader, writer := request("read-token", "GET", path, http.StatusOK), request(token, "GET", path, http.StatusOK); strings.Contains(reader, `method="post"`) || !strings.Contains(writer, "<button") {
			t.Errorf("%s for the read token:\n%s", path, reader)
		}
	}
	if cancelled := request(token, "POST", page+"/cancel", http.StatusOK); !strings.Contains(cancelled, "cancelled the run") {
		t.Errorf("cancelling gave:\n%s", cancelled)
	}
	u.recoup(2, "ui", "--address", "0.0.0.0:0").printed("--cert")
}
