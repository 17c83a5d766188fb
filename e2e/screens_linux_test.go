package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

const priceList = `printf 'apple 1\npear 2\ntotal 4\n' >prices
	printf '#!/bin/sh\nseq 6\ngrep -q "total 3" prices && echo ok || { echo "FAIL: the total is wrong"; exit 1; }\n' >check; chmod +x check`

func atEachWidth(t *testing.T, test func(t *testing.T, columns int)) {
	t.Parallel()
	for _, columns := range []int{80, 120} {
		t.Run(fmt.Sprint(columns), func(t *testing.T) {
			t.Parallel()
			test(t, columns)
		})
	}
}

func TestTheScreensOfATask(t *testing.T) {
	atEachWidth(t, func(t *testing.T, columns int) {
		u := newScreenUser(t, priceList)
		run := u.atScreen(columns, "run", "--gate", "./check", `Mend the total
plan > Find out what is wrong|Mend it
execute ./check
plan x Find out what is wrong|> Mend it
edit prices 4 3
execute cd $PWD && git diff --stat -- $PWD/prices && git diff --quiet --exit-code -- a-file-with-a-name-that-is-long-enough-to-pass-the-edge-of-the-screen
execute git diff --shortstat
plan x Find out what is wrong|x Mend it
say ## Mended\n\nThe **total** was off by one, since somebody had counted the apple twice when they last changed the list of prices.\n\n- It is now in line with the items\n- `+"`./check`"+` passes`)
		run.shows(`\[n\]o and why:\n$`).types("a\n").ends(0).matches("run")

		id := u.tasks()[0].GetId()
		u.atScreen(columns, "task", "log", id, "--verbose").ends(0).matches("log")
		u.atScreen(columns, "task", "diff", id, "--stat").ends(0).matches("stat")
	})
}

func TestTheScreenOfAFix(t *testing.T) {
	atEachWidth(t, func(t *testing.T, columns int) {
		u := newScreenUser(t, priceList)
		run := u.atScreen(columns, "run", "Add a plum\nedit prices pear plum", "--gate", "./check", "--with", "sed -i s/4/3/ prices")
		run.shows(`\[c\]ancel:\n$`).types("y\n").ends(0).matches("fix")
	})
}

func TestTheScreenOfManyTasks(t *testing.T) {
	atEachWidth(t, func(t *testing.T, columns int) {
		u := newScreenUser(t, priceList)
		landed := u.recoup(0, "run", "Add a plum\nwrite plums 1", "--json").task()
		u.recoup(0, "run", "Make every price in the list a little higher than it was before the summer\nedit prices 1 5\nspend 0.42")
		u.recoup(3, "run", "Tidy the repository\nexecute git gc --aggressive")
		u.recoup(0, "run", "Look for unused files")
		u.recoup(1, "run", "Translate the names\ncrash")
		u.recoup(0, "run", "Rename the shop\nsay I found two names. Which one do you want?")
		u.recoup(0, "task", "land", landed.GetId())
		u.recoup(0, "run", "Count the pears\nsay Counting.\nhang", "--detach")
		testenv.Eventually(t, "it runs", func() bool { return len(u.tasksIn("running")) == 1 })
		for _, task := range u.tasks() {
			u.recoup(0, "task", "show", task.GetId()) // That compares it with its base.
		}
		u.atScreen(columns, "task", "list").ends(0).matches("list")
		u.atScreen(columns, "task", "prune", "--dry-run").ends(0).matches("prune")

		watch := u.atScreen(columns, "task", "list", "--watch").shows(`running .*Count the pears`)
		u.recoup(0, "task", "stop", u.tasksIn("running")[0].GetId())
		watch.shows(`cancelled .*Count the pears`).types("\x03").ends(130)
		if text := watch.text(); strings.Count(text, "Count the pears") != 1 {
			t.Errorf("the list was not redrawn in place:\n%s", text)
		}
	})
}

func TestAToolCallIsOneLineThatSaysHowLongItHasRun(t *testing.T) {
	t.Parallel()
	u := newScreenUser(t, priceList)
	const command = "until [ -e ~/go ]; do sleep 0.05; done"
	run := u.atScreen(80, "run", "Wait\nexecute "+command+"\nhang", "--permissions", "all")
	run.shows(`[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] until .* done · \d+s\n$`)
	u.sh("touch " + u.home + "/go")
	run.shows(`✓ until .* \(exit 0\)\n. The agent is working · \d+s\n$`).types("\x03").ends(130)
	if text := run.text(); strings.Count(text, "until [") != 1 || strings.Contains(text, "is working") {
		t.Errorf("the screen is:\n%s", text)
	}
}

func TestColourAndThePagerAreForTerminalsThatWantThem(t *testing.T) {
	t.Parallel()
	u := newScreenUser(t, priceList)
	colour := regexp.MustCompile(`\x1b\[([0-9;]*;)?3\dm`)
	piped := u.recoup(0, "run", "edit prices 4 3\nsay **Done**", "--json")
	if id := piped.task().GetId(); !colour.MatchString(u.atScreen(80, "task", "diff", id).ends(0).stderr.String()) {
		t.Error("a diff at a terminal has no colour")
	}
	if text := piped.stderr.String(); strings.Contains(text, "\x1b") || !strings.Contains(text, "✓ Edit prices (+1 -1)\n    -total 4\n    +total 3\n**Done**\n") {
		t.Errorf("off a terminal it prints %q", text)
	}
	u.env = u.env.With("PAGER=sed s/^/paged:/")
	u.atScreen(80, "task", "diff", piped.task().GetId()).ends(0).shows(`paged:\+total 3`)
	u.env = u.env.With("NO_COLOR=1")
	if raw := u.atScreen(80, "task", "log", piped.task().GetId()).ends(0).stderr.String(); colour.MatchString(raw) {
		t.Errorf("with NO_COLOR it prints %q", raw)
	}
}

func TestAConversation(t *testing.T) {
	t.Parallel()
	u := newScreenUser(t, priceList)
	const awaitsPrompt = `\n>\n$`
	talk := u.atScreen(80, "run", "-i", "--gate", "true").shows(awaitsPrompt)

	// A line is edited, and then comes back from the history.
	talk.types("say wrld").shows(`wrld\n$`).types("\x1b[D\x1b[D\x1b[Do").shows(`world\n$`).types("\r").shows(`(?s)\nworld\n.*The gate passed.*` + awaitsPrompt)
	talk.types("\x1b[A").shows(`> say world\n$`).types(" two\r").shows(`(?s)\nworld two\n.*` + awaitsPrompt)

	// Ctrl-C drops a line, and a paste of many lines is one prompt.
	talk.types("say never").shows(`never\n$`).types("\x03").shows(`never` + awaitsPrompt)
	pasted := "say first\r" + strings.Repeat("\tfiller\r", 2000) + "say last"
	talk.types("\x1b[200~" + pasted + "\x1b[201~").shows(`\[paste 1: 2002 lines\]\n$`).types("\r").shows(`(?s)\nfirst\nlast\n.*` + awaitsPrompt)

	// A refusal's reason reaches the agent, and a question that Ctrl-C withdraws takes none of the next prompt.
	talk.types("execute echo a >b\r").shows(`and why:\n$`).types("no, say Understood\n").shows(`(?s)\nUnderstood\n.*` + awaitsPrompt)
	talk.types("execute echo c >d\r").shows(`and why:\n$`).types("\x03").shows(`(?s)Stopped\..*` + awaitsPrompt)
	talk.types("write kept 1\r").shows(`(?s)write kept 1.*The gate passed.*` + awaitsPrompt).types("\x04").ends(0).shows("is completed")

	task := u.tasks()[0]
	wantFile(t, "1\n", task.GetWorkspacePath(), "kept")
	prompts := u.prompts()
	wantParts(t, "the prompts", prompts, "say world", "say world two", strings.ReplaceAll(pasted, "\r", "\n"), "I refused your request to run: echo a >b")
	if _, err := os.Stat(task.GetWorkspacePath() + "/b"); err == nil || strings.Contains(prompts, "never") {
		t.Errorf("what was refused or dropped has been done: %v", err)
	}
	u.atScreen(80, "task", "prompt", task.GetId(), "-i").shows(awaitsPrompt).types("say again\r").shows(`(?s)\nagain\n.*` + awaitsPrompt).types("\x04").ends(0)
}

func (h *target) opensAShell() {
	task := h.run(0, "write made 1", "--agent", "cmd:testagent").task()
	// A host has neither stty nor cat.
	const sizeAndFile = `node -p 'process.stdout.rows + " " + process.stdout.columns'; read line <made; echo $line`
	shell := h.atScreen(100, "task", "exec", task.GetId(), "--", "sh")
	shell.shows(`[$#]\n$`).types(sizeAndFile + "; exit 4\n").ends(4).shows(fmt.Sprintf("%d 100\n1\n", screenRows))
}

func init() { terminalSuite["a shell"] = (*target).opensAShell }
