// Package e2e tests the built programs as a user runs them.
package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/testenv"
)

var binDir string

func TestMain(m *testing.M) {
	flag.StringVar(&binDir, "programs", "", "build the programs in `DIR`, and keep them, so that the next run links only those that have changed")
	flag.Parse()
	if binDir == "" {
		var err error
		if binDir, err = os.MkdirTemp("", "recoup-bin-"); err != nil {
			panic(err)
		}
		defer os.RemoveAll(binDir)
	}
	m.Run()
}

// withoutDebugData halves the time that linking takes. A panic still shows its stack.
const withoutDebugData = "-ldflags=-s -w"

func raceEnabled() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var build = sync.OnceValue(func() error {
	// go test caches a result by the files that the test touched.
	for _, dir := range []string{"../cmd", "../internal", "../services", "../pkg", "../go.mod", "testagent", "testregistry"} {
		if err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			_, err := os.Stat(path)
			return err
		}); err != nil {
			return err
		}
	}
	args := []string{"build", withoutDebugData, "-o", binDir + string(filepath.Separator)}
	if raceEnabled() {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../cmd/...", "../services/...", "./testagent", "./testregistry")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// userEnv returns the variables of a user whose home is dir, and who has Recoup
// and the test agent on PATH.
func userEnv(t testing.TB, dir string) environ.Env {
	t.Helper()
	testenv.Need(t, "git")
	if err := build(); err != nil {
		t.Fatal(err)
	}
	env := slices.DeleteFunc(testenv.Env(), func(entry string) bool {
		return slices.ContainsFunc([]string{"RECOUP_", "OTEL_", "XDG_"}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return env.With(
		"HOME="+dir, "RECOUP_HOME="+filepath.Join(dir, "state"), "AGENT_LOG="+filepath.Join(dir, "prompts.log"),
		"PATH="+binDir+string(filepath.ListSeparator)+os.Getenv("PATH"),
		// A race in a daemon would else go unseen, and a clean exit take a second.
		"GORACE="+os.Getenv("GORACE")+" atexit_sleep_ms=0 log_path="+filepath.Join(dir, "race"),
	)
}

// tearDown stops a user's daemon, and reports any race that their programs met.
func tearDown(env environ.Env, fail func(...any)) {
	stop := exec.Command(filepath.Join(binDir, "recoup"), "daemon", "stop")
	stop.Env = env
	if out, err := stop.CombinedOutput(); err != nil {
		fail("stopping the daemon: ", err, string(out))
	}
	reports, _ := filepath.Glob(filepath.Join(env.Get("HOME"), "race.*"))
	for _, path := range reports {
		report, _ := os.ReadFile(path)
		fail(string(report))
	}
}
