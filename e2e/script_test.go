package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/recoup/recoup/internal/testenv"
)

// TestScripts runs the scenarios in testdata. Each begins in a directory that
// holds the script's files under repo/, and whose parent $WORK is the user's home.
func TestScripts(t *testing.T) {
	userEnv(t, t.TempDir()) // Skip or build once, outside the scripts.
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(e *testscript.Env) error {
			env := userEnv(t, e.WorkDir).With("WORK="+e.WorkDir, "TMPDIR="+e.Getenv("TMPDIR"), "$=$")
			e.Vars, e.Cd = env, filepath.Join(e.WorkDir, "repo")
			e.Defer(func() { tearDown(env, t.Error) })
			return os.MkdirAll(e.Cd, 0o755)
		},
		Condition: condition,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"commit": commit, "status": status, "field": field, "capture": capture, "await": await,
		},
	})
}

// condition adds [root], [merge-tree] and [installed:PROGRAM] to testscript's own. Where no
// test may be skipped, one that does not hold is an error.
func condition(name string) (bool, error) {
	var holds bool
	switch program, isProgram := strings.CutPrefix(name, "installed:"); {
	case isProgram:
		_, err := exec.LookPath(program)
		holds = err == nil
	case name == "root":
		holds = os.Geteuid() == 0
	case name == "merge-tree":
		usage, _ := exec.Command("git", "merge-tree", "-h").CombinedOutput()
		holds = strings.Contains(string(usage), "--write-tree")
	default:
		return false, fmt.Errorf("there is no condition %q", name)
	}
	if !holds && os.Getenv("RECOUP_TEST_NO_SKIP") != "" {
		return false, fmt.Errorf("this test needs %s", name)
	}
	return holds, nil
}

// commit makes the current directory a repository with all its files committed.
func commit(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("sh", "-ec", "git init -q -b main; git add -A; git commit -q --allow-empty -m files"))
}

// status N PROGRAM ARGS... runs a program that must exit with N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// field VARIABLE PATH sets a variable from the JSON on stdout. PATH is like task.sources.0.id.
func field(ts *testscript.TestScript, _ bool, args []string) {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[1], ".") {
		if i, err := strconv.Atoi(key); err == nil {
			value = value.([]any)[i]
		} else if value = value.(map[string]any)[key]; value == nil {
			ts.Fatalf("there is no %s", args[1])
		}
	}
	ts.Setenv(args[0], fmt.Sprint(value))
}

// capture VARIABLE FILE REGEXP sets a variable to the expression's first group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}

// await LINE runs a shell line until it succeeds.
func await(ts *testscript.TestScript, _ bool, args []string) {
	if !testenv.ComesToHold(func() bool { return ts.Exec("sh", "-c", args[0]) == nil }) {
		ts.Fatalf("gave up waiting for %s", args[0])
	}
}
