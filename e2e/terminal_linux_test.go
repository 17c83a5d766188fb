package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/recoup/recoup/internal/testenv"
)

// awaitGo is a command that says it has begun, and ends when the test lets it.
const awaitGo = `touch $HOME/began; until test -e $HOME/go; do sleep 0.02; done`

func TestWhatWasTypedAheadAnswersNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args                    []string
		ahead, question, answer string
		status                  int
	}{
		"a permission": {
			args:  []string{"run", "sh " + awaitGo + " ;; run touch $HOME/approved"},
			ahead: "y\ny\ny", question: "Allow it to run", answer: "n",
		},
		"a fix": {
			args:  []string{"fix", "--attempts", "1", "--with", awaitGo + "; touch approved", "--", "test -e approved"},
			ahead: "yes\nyes ", question: "Apply this fix?", answer: "no", status: 1,
		},
		"a menu": {
			// A retry would get past the set-up.
			args:  []string{"run", "sh touch $HOME/approved", "--setup", "test -e $HOME/began || { " + awaitGo + "; false; }"},
			ahead: "1\n1", question: "What now?", answer: "", status: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "")
			u.env = u.env.With("RECOUP_AGENT=cmd:testagent")
			p := u.command("recoup", c.args...)
			keyboard := atTerminal(t, p)
			p.start()
			u.awaitFile("began")
			fmt.Fprint(keyboard, c.ahead)
			p.prints(strings.ReplaceAll(c.ahead, "\n", "\r\n")) // The echo shows that the terminal has it.
			u.sh("touch " + u.home + "/go")
			p.prints(c.question)
			fmt.Fprintln(keyboard, c.answer)
			p.exits(c.status)
			if found := u.sh("find . " + u.home + " -maxdepth 1 -name approved"); found != "" {
				t.Errorf("%s was made:\n%s", found, &p.stderr)
			}
		})
	}
}

func TestAFixIsOfferedAgainAfterASwitchOfBranch(t *testing.T) {
	t.Parallel()
	u := newUser(t, "echo 41 >answer")
	p := u.command("recoup", "fix", "--with", "echo 42 >answer", "--", "grep -q 42 answer")
	keyboard := atTerminal(t, p)
	p.start().prints("Apply this fix?")
	u.sh("git switch -qc other; git commit -q --allow-empty -m other")
	fmt.Fprintln(keyboard, "y")
	testenv.Eventually(t, "it asks again", func() bool { return strings.Count(p.stderr.String(), "Apply this fix?") == 2 })
	p.printed("is now on other")
	wantFile(t, "41\n", u.repo, "answer")
	u.sh("git switch -q main")
	fmt.Fprintln(keyboard, "y")
	p.exits(0)
	wantFile(t, "42\n", u.repo, "answer")
}

func TestAHangupEndsFixToPatchWithItsChildren(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	const fixer = `echo $$ >$HOME/pid.tmp; mv $HOME/pid.tmp $HOME/pid; exec sleep 300`
	// If the tests themselves run under nohup, it would else ignore the hangup too.
	p := u.command("env", "--default-signal=HUP", "recoup", "fix", "--patch", "fix.patch", "--with", fixer, "--", "false")
	// Its output goes to a `tee`, which the hangup ends first.
	tee, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	p.Stderr = stderr
	p.start()
	go io.Copy(io.Discard, tee) //nolint:errcheck // It ends when the pipe is closed.
	u.awaitFile("pid")
	pid := u.sh("cat " + u.home + "/pid")
	tee.Close()
	if err := p.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	p.exits(130)
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
		t.Errorf("the fixer lives on: %s", stat)
	}
	if left := u.sh("ls; ls " + u.home + "/state/once"); left != "0.lock" {
		t.Errorf("it left %q", left)
	}
}

func TestFixToPatchOutlivesAHangupUnderNohup(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	p := u.command("nohup", "recoup", "fix", "--patch", "fix.patch", "--with", awaitGo+"; echo 1 >made", "--", "test -e made").start()
	u.awaitFile("began")
	if err := p.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	u.sh("touch " + u.home + "/go")
	p.exits(0)
	u.sh("git apply fix.patch; test -e made")
}
