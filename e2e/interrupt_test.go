//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/recoup/recoup/internal/testenv"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestCtrlCCancelsCleanly(t *testing.T) {
	t.Parallel()
	// It leaves the process group, as a dev server does.
	const linger = `setsid sh -c 'echo $$ >$HOME/pid.tmp; mv $HOME/pid.tmp $HOME/pid; exec sleep 300' >/dev/null 2>&1 &`
	for name, args := range map[string][]string{
		"a turn":                        {"sh " + linger + " ;; hang"},
		"an agent that does not listen": {"sh " + linger + " ;; deaf"},
		"the gate":                      {"say hi", "--gate", linger + " sleep 300"},
		"the fixer":                     {"say hi", "--gate", "false", "--with", "echo 1 >answer;" + linger + " sleep 300"},
		"the re-run":                    {"say hi", "--gate", "grep 1 answer && { " + linger + " sleep 300; }", "--with", "echo 1 >answer", "--yes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "echo 0 >answer")
			run := u.command("recoup", append([]string{"run", "--agent", "cmd:testagent", "--json"}, args...)...).start()
			var pid []byte
			testenv.Eventually(t, "the child runs", func() bool {
				pid, _ = os.ReadFile(filepath.Join(u.home, "pid"))
				return len(pid) > 0
			})
			if err := run.Process.Signal(os.Interrupt); err != nil {
				t.Fatal(err)
			}
			task := run.exits(130).task()
			if task.GetState() != launchv1.TaskState_TASK_STATE_CANCELLED {
				t.Errorf("the task is %v", task.GetState())
			}
			if stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				t.Errorf("the child lives on: %s", stat)
			}
			wantFile(t, "0\n", task.GetWorkspacePath(), "answer")
			wantFile(t, `{"version":1,"data":{}}`+"\n", u.env.Get("RECOUP_HOME"), "executor", "leases.json")
		})
	}
}

func TestCtrlCLeavesAWatchedTaskRunning(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	task := u.recoup(0, "run", "say working ;; hang", "--agent", "cmd:testagent", "--detach", "--json").task()
	watch := u.command("recoup", "task", "watch", task.GetId()).start()
	watch.prints("\nworking\n")
	if err := watch.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	watch.exits(130)
	if state := u.recoup(0, "task", "show", task.GetId(), "--json").task().GetState(); state != launchv1.TaskState_TASK_STATE_RUNNING {
		t.Errorf("the task is %v", state)
	}
}

// atTerminal gives a process a real terminal, and returns its keyboard.
func atTerminal(t *testing.T, p *process) io.Writer {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { master.Close() })
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { terminal.Close() })
	if p.Stdin == nil {
		p.Stdin = terminal
	}
	p.Stderr, p.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	go io.Copy(&p.stderr, master) //nolint:errcheck // It ends when the terminal closes.
	return master
}

func TestAPersonAnswersAtTheTerminal(t *testing.T) {
	t.Parallel()
	const prompt = "run echo 1 >answer"
	for name, stdin := range map[string]io.Reader{"prompt as an argument": nil, "prompt from a pipe": strings.NewReader("\uFEFF" + prompt + "\r\n")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, "")
			// The fixer does better once it has been told why.
			run := u.command("recoup", "run", "--agent", "cmd:testagent", "--json", "--gate", "grep 2 answer",
				"--with", `if grep -q "too long" $RECOUP_BRIEF_FILE; then echo 2; else echo 222; fi >answer`)
			if run.Stdin = stdin; stdin == nil {
				run.Args = append(run.Args, prompt)
			}
			keyboard := atTerminal(t, run)
			run.start()
			for _, step := range []struct {
				question string
				times    int
				answer   string
			}{{"Allow it to run", 1, "what?"}, {"Allow it to run", 2, "y"}, {"Apply this fix?", 1, "no, too long"}, {"Apply this fix?", 2, "yes"}} {
				testenv.Eventually(t, "it asks: "+step.question, func() bool { return strings.Count(run.stderr.String(), step.question) == step.times })
				if _, err := fmt.Fprintln(keyboard, step.answer); err != nil {
					t.Fatal(err)
				}
			}
			wantFile(t, "2\n", run.exits(0).task().GetWorkspacePath(), "answer")
		})
	}
}

func TestAPersonPicksAnActionFromAMenu(t *testing.T) {
	t.Parallel()
	run := newUser(t, "").command("recoup", "run", "say Launched", "--agent", "cmd:testagent", "--repo", ".#typo")
	keyboard := atTerminal(t, run)
	run.start().prints("2. choose another base")
	run.prints("What now?")
	fmt.Fprintln(keyboard, "2")
	run.prints("Which base?")
	fmt.Fprintln(keyboard, "main")
	run.exits(0).prints("\nLaunched")
}
