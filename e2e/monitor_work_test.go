package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recoup/recoup/internal/testenv"
)

// atEachSize runs a test on a desktop and on a phone.
func atEachSize(t *testing.T, script string, test func(b *browser)) {
	t.Parallel()
	for _, width := range []int64{1200, 360} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			t.Parallel()
			u := newUser(t, script)
			u.env = u.env.With("RECOUP_AGENT=cmd:testagent")
			test(u.browseAt(width, u.monitor()))
		})
	}
}

func TestMonitorStartsReviewsAndLandsATask(t *testing.T) {
	atEachSize(t, shop+"; seq 20 >old; echo 1 >gone", func(b *browser) {
		t := b.t
		b.open("#new")
		b.fill("#prompt", "Add discounts\nplan x Read the cart|> Change it\nedit cart.py sum(prices) sum(prices)-discount\n"+
			"sh mv old new; rm gone; printf '\\0' >logo; echo PORT=8080 >.env.example; seq 200000 >huge\n"+
			"say ## Done\\n\\nThe **cart** takes a discount, see [the docs](https://example.test).\\n\\n```python\\nreturn \"total\"\\n```")
		b.fill("#gate", "grep -q discount cart.py")
		b.click("#more summary")
		b.fill("#budget", "lots")
		b.open("#begin")
		b.shows("#budget-mistake", "The budget lots must be an amount of dollars")
		b.wants(`sessionStorage.getItem("draft /new prompt").startsWith("Add discounts")`)
		if kept := b.value(`document.querySelector("#prompt").value + document.querySelector("#gate").value`); !strings.HasPrefix(kept, "Add discounts") || !strings.HasSuffix(kept, "cart.py") {
			t.Errorf("the form now has %q", kept)
		}
		b.look("start")
		b.fill("#budget", "")
		b.value(`(form => { const send = () => fetch("/new", {method: "POST", body: new URLSearchParams(new FormData(form))}); send(); send(); })(document.querySelector("#start"))`)
		b.open("#begin")
		b.shows("#head", "Completed")
		if tasks := b.tasks(); len(tasks) != 1 || tasks[0].GetSpec().GetKeepGoing() == nil {
			t.Fatalf("the tasks are %v", tasks)
		}
		b.wants(`sessionStorage.getItem("draft /new prompt") === null`)
		b.shows(".reply strong", "cart")
		b.shows(".reply .keyword", "return")
		b.shows(".plan .completed", "Read the cart")
		b.shows(".tool", "the task's permissions allowed it")
		b.look("talk")

		// Reading needs no variables, and no daemon that has stayed up.
		b.recoup(0, "daemon", "stop")
		b.open("#to-changes")
		for name, fact := range map[string]string{"new": "renamed from old", "gone": "deleted", "logo": "binary", "huge": "+200000", ".env.example": "PORT=[redacted]"} {
			b.shows(fmt.Sprintf(`.file[data-path=%q]`, name), fact)
		}
		const line = `.file[data-path="cart.py"] .added`
		b.click(line + " .number")
		b.fill(".remarks textarea", "say Understood.")
		b.click(`.file[data-path=".env.example"] .added .number`)
		b.fill(`.file[data-path=".env.example"] textarea`, "Document this.")
		b.look("review")
		id := b.tasks()[0].GetId()
		b.recoup(0, "task", "prompt", id, "edit cart.py -discount -max(discount,0)\nsh rm huge")
		b.shows("#review .remarks", "The code has changed since")
		b.click("#send")
		b.shows("#comments .result", "For 1 of the comments")
		b.recoup(0, "task", "watch", id)
		wantParts(t, "the prompt", b.prompts(), "`cart.py`, line 2", "has changed since", "sum(prices)-discount", "say Understood.", "`.env.example`, line 1", "Document this.")
		b.lacks(".remarks")

		b.value(`(turn => { turn.value = 2; turn.dispatchEvent(new Event("change", {bubbles: true})); })(document.querySelector("#turn"))`)
		b.shows(`#changes[data-turn="2"] `+line, "max(discount,0)")
		b.lacks(`.file[data-path="logo"]`)

		b.confirm("#remove")
		b.shows("#act .refusal", "cart.py")
		b.confirm("#commit")
		b.shows("#act .result", "Committed")
		b.click("#sync button")
		b.shows("#sync-outcome", "The sync is done")
		b.click("#land summary")
		b.shows("#land", "cannot take a landing back")
		b.shows("#land", "adds .env.example, which may hold secrets")
		b.look("land")
		b.click("#land button")
		b.shows("#sync-outcome", "landed on main")
		wantFile(t, "PORT=8080\n", b.repo, ".env.example")
		b.confirm("#remove")
		b.shows("#empty", "No tasks yet")
	})
}

func TestMonitorKeepsWhatAPersonIsDoing(t *testing.T) {
	atEachSize(t, "", func(b *browser) {
		t := b.t
		wait := "quietly until [ -e " + b.home + "/go ]; do sleep 0.05; done"
		many := strings.Repeat("execute true\n", 220)
		id := b.recoup(0, "run", "say The first words.\n"+many+"say Read me.\n"+wait+"\nsay More.\nrun touch one\nrun touch two\nrun touch three",
			"--agent", "cmd:testagent -one-id", "--allow", "true", "--detach", "--json").task().GetId()
		testenv.Eventually(t, "it has spoken", func() bool { return strings.Contains(b.recoup(0, "task", "log", id).stdout.String(), "\nRead me.\n") })
		b.open("#row-" + id)
		b.shows(".reply", "Read me.")
		b.click("#earlier a")
		b.shows(".reply", "The first words.")

		b.fill("#prompt", "say A draft")
		b.value(`(() => {
			const tool = [...document.querySelectorAll(".tool")].at(-1), reply = [...document.querySelectorAll(".reply p")].at(-1).firstChild;
			tool.open = true;
			getSelection().setBaseAndExtent(reply, 0, reply, 4);
			window.before = () => [tool.open, tool.isConnected, getSelection(), document.querySelector("#prompt").value].join();
		})()`)
		want := b.value("before()")
		b.sh("touch " + b.home + "/go")
		b.shows("#dock", "touch one")
		if got := b.value("before()"); got != want || !strings.Contains(got, "Read,say A draft") {
			t.Errorf("after an update: %s, want %s", got, want)
		}
		b.wants(`document.title.startsWith("(Question)")`)
		b.wants(`(scrollTo(0, 600), document.querySelector("[value=allow]").getBoundingClientRect().bottom <= innerHeight)`)
		b.look("question")

		// The second click of a double click comes as the next question appears.
		b.value(`new MutationObserver(() => {
			const next = document.querySelector(".question");
			if (next?.innerText.includes("two") && !window.clicked) window.clicked = !next.querySelector("[value=allow]").click();
		}).observe(document.querySelector("#dock"), {childList: true})`)
		b.value(`(scrollTo(0, 600), window.top1 = document.querySelectorAll(".tool")[30].getBoundingClientRect().top)`)
		b.settles()
		b.value(`document.querySelector("[value=allow]").click()`)
		b.shows("#dock", "touch two")
		b.wants(`window.clicked && Math.abs(document.querySelectorAll(".tool")[30].getBoundingClientRect().top - top1) < 2`)
		b.fill(".question [name=reason]", "")
		b.click("[value=deny]")
		b.shows("#dock", "touch three")
		b.recoup(0, "task", "stop", id)
		b.shows("#conversation", "The turn was stopped")
		got := b.value(`[...document.querySelectorAll(".tool summary")].slice(-3).map(e => e.textContent.replace(/\s+/g, " "))`)
		if want := "touch oneyou allowed it No end reported,touch twoyou refused it Did not run,touch threenobody answered Did not run"; got != want {
			t.Errorf("the calls are %q, want %q", got, want)
		}

		// The draft also outlives a reload.
		b.do(chromedp.Reload())
		b.click("#send")
		b.shows(".reply", "A draft")
		b.wants(`document.querySelector("#prompt").value === ""`)
	})
}

func TestMonitorListsFindsAndLandsSeveral(t *testing.T) {
	atEachSize(t, shop, func(b *browser) {
		other := testenv.Repo(b.t, "")
		first := b.recoup(0, "run", "Write the changelog\nwrite NEWS 1\nspend 0.25", "--json").task().GetId()
		second := b.recoup(0, "run", "Add a licence\nwrite LICENCE 1", "--json").task().GetId()
		elsewhere := b.recoup(0, "run", "Tidy the website\nwrite project/index 1", "--repo", other, "--folder", testenv.Dir(b.t), "--json").task().GetId()
		b.shows("#ready", "+1 -0 · $0.25")
		b.shows("#head", "3 ready to land")
		b.look("ready")

		b.fill("#q", "LICENCE\r")
		b.shows("#head", "1 ready to land")
		b.lacks("#row-" + first)
		b.value(fmt.Sprintf(`location.search = "?repo=" + encodeURIComponent(%q)`, other))
		b.shows("#ready", "Tidy the website")
		b.lacks("#row-" + second)
		b.open("#row-" + elsewhere)
		b.open("#to-changes")
		b.shows("#changes", "changes in a linked folder are not tracked")

		b.open(".brand")
		b.click("#pick-" + first)
		b.click("#pick-" + second)
		b.confirm("#land")
		b.shows("#head", "1 ready to land · 2 finished")
		wantFile(b.t, "1\n", b.repo, "NEWS")
		wantFile(b.t, "1\n", b.repo, "LICENCE")
	})
}

func TestMonitorTellsFailuresTruly(t *testing.T) {
	t.Parallel()
	u := newUser(t, shop)
	u.env = u.env.With("RECOUP_AGENT=cmd:testagent")
	link := u.monitor()
	b := u.browse(link)
	visit := func(status int, args ...string) string {
		id := u.recoup(status, append([]string{"run", "--json"}, args...)...).task().GetId()
		b.open(".brand")
		b.open("#row-" + id)
		return id
	}

	visit(1, "once crashed crash")
	b.click("#retry")
	b.shows("#head", "Completed")
	b.shows("#conversation", "The agent broke off")

	visit(1, "limit")
	b.shows("#head", "Usage limit")
	b.wants(`!document.querySelector("#failure > p").innerText.includes("{")`)
	b.click("#dismiss button")
	b.shows("#head .quiet", "Failed")

	visit(1, "say Hi", "--model", "nosuch")
	b.shows("#head", "No such model")
	b.click("#set summary")
	b.fill("#set [name=model]", "large")
	b.click("#set button")
	b.click("#retry")
	b.shows(".reply", "Hi")

	visit(1, "say Hi", "--setup", "test -e "+u.home+"/tried && sleep 300; touch "+u.home+"/tried; false")
	b.click("#retry")
	b.click("#stop button")
	b.shows("#head", "Cancelled")

	// The work is rewound, and pushed.
	u.sh("git init -q --bare ../up.git; git remote add origin $PWD/../up.git; git push -qu origin main")
	id := visit(0, "write kept 1")
	u.recoup(0, "task", "prompt", id, "write dropped 1")
	b.click("#checkpoints summary")
	b.shows("#checkpoint-3", "Turn 2")
	b.click("#checkpoint-2 button")
	b.shows("#checkpoint-2 .result", "Rewound")
	b.shows("#to-changes", "+1 ")
	b.confirm("#push")
	b.shows("#act .result", "Pushed")
	b.confirm("#open-pr")
	b.shows("#act .refusal", "no pull request was opened")
	b.open(".brand")
	b.shows("#head", "Nothing needs you")

	// Any number of windows stay live.
	for range 8 {
		b.inNewTab(link).shows("#link", "Live")
	}
}

func TestMonitorShowsARunAsItIs(t *testing.T) {
	t.Parallel()
	u := newUser(t, shop)
	b := u.browse(u.monitor())
	fixer := fmt.Sprintf(`echo "I am thinking"; until [ -e %[1]s/go ]; do sleep 0.05; done; echo x >>%[1]s/n; cp %[1]s/n cart.py; seq 200000 >huge`, u.home)
	u.env = u.env.With("VIRTUAL_ENV=/some/env")
	id := u.recoup(0, "fix", "--with", fixer, "--gate", `test -e huge -a -n "$VIRTUAL_ENV"`, "--detach", "--json").run().GetAttemptId()
	b.open("#row-" + id)
	b.shows("#fixer-1", "I am thinking")
	b.shows("#timeline .current", "now, for")
	u.sh("touch " + u.home + "/go")
	b.shows(`.file[data-key=huge]`, "+200000")

	u.recoup(3, "recovery", "reject", id)
	b.shows("#attempt-2 .notice", "The fix has changed")
	b.settles()
	b.value(`(reject => { reject.click(); reject.click(); })(document.querySelector("#reject"))`)
	b.shows("#attempt-3 .notice", "The fix has changed")
	b.lacks(".refusal")

	// An edit in the fix's way leaves it waiting, and a restart does not change its variables.
	u.sh("echo mine >>cart.py")
	b.click("#confirm")
	b.shows("#attempt-3 .refusal", "still waits, because cart.py changed")
	u.sh("git checkout -q cart.py")
	u.recoup(0, "daemon", "stop")
	u.recoup(0, "daemon", "start")
	b.click("#confirm")
	b.shows("#ending", "the gate is green")
	b.lacks(".refusal")
	b.confirm("#undo")
	b.shows("#head", "Undone")

	// With its variables really gone it waits for them, and a broken lock ends it.
	testenv.Sh(t, u.home, "mkdir -p .config/recoup; echo 'keep_variables: false' >.config/recoup/config.yaml")
	lost := u.recoup(3, "fix", "--with", "touch made", "--gate", "test -e made", "--json").run().GetAttemptId()
	u.recoup(0, "daemon", "stop")
	b.open(".brand")
	b.open("#row-" + lost)
	b.click("#reject")
	b.shows("#paused", "recoup recovery watch "+lost[:8])
	u.recoup(0, "recovery", "break", lost)
	b.shows("#ending", "lock on the workspace was broken")
	b.shows("#frozen", "Nothing")
}

func TestMonitorLosesNoWordsAndLandsOnlyWhatItShowed(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.env = u.env.With("RECOUP_AGENT=cmd:testagent")
	link := u.monitor()
	task := u.recoup(0, "run", "write a 1", "--json").task()
	b := u.browse(link)
	b.open("#row-" + task.GetId())

	b.fill("#prompt", "say First.")
	b.value(`(field => { field.form.requestSubmit(); field.value += " And more"; })(document.querySelector("#prompt"))`)
	b.shows(".reply", "First.")
	b.wants(`document.querySelector("#prompt").value === "And more"`)
	u.recoup(0, "task", "watch", task.GetId())

	b.open("#to-changes")
	other := b.inNewTab(b.value("location.href"))
	other.shows("#changes", "+1")
	b.value(`(document.querySelector(".added .number").click(), (field => { field.value = "Keep me"; field.oninput(); })(document.querySelector(".remarks textarea")))`)
	other.wants(`document.querySelector(".remarks textarea")?.value === "Keep me"`)

	other.shows("#land summary", "Land")
	other.value(`(form => window.landAsShown = fetch.bind(window, form.getAttribute("action"),
		{method: "POST", body: new URLSearchParams(new FormData(form)), headers: {Accept: "application/json"}}))(document.querySelector("#land form"))`)
	u.recoup(0, "task", "prompt", task.GetId(), "sh echo KEY=1 >.env")
	other.value(`void landAsShown().then(answer => answer.json()).then(result => window.told = result.message)`)
	other.wants(`window.told?.includes("changed since this page showed them")`)
	other.wants(`localStorage.getItem(localStorage.key(0)).includes("Keep me")`)

	other.open(".brand")
	other.click("#pick-" + task.GetId())
	other.confirm("#land")
	other.shows(".refusal", "it adds .env, which may hold secrets")
	if _, err := os.Stat(u.repo + "/a"); err == nil {
		t.Error("it has landed")
	}
}
