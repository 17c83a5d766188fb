//go:build realagents && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/recoup/recoup/internal/testenv"
)

// ownCommandLines have an agent make a worktree and send one prompt, with the very program that Recoup's profile runs.
var ownCommandLines = map[string]func(modules, modelURL, prompt string) []string{
	"claude": func(modules, _, prompt string) []string {
		programs, _ := filepath.Glob(modules + "/@anthropic-ai/claude-agent-sdk-*/claude") // The pattern is sound.
		return []string{programs[0], "-p", prompt, "--worktree"}
	},
	"codex": func(modules, modelURL, prompt string) []string {
		provider := fmt.Sprintf(`model_providers.mock={name="mock",base_url="%s/v1",wire_api="responses"}`, modelURL)
		return []string{modules + "/.bin/codex", "exec", "--worktree", "-c", "model_provider=mock", "-c", provider, prompt}
	},
}

// BenchmarkRealStart times a command until the mock model has its prompt: `recoup run`, and the agent's own.
func BenchmarkRealStart(b *testing.B) {
	for _, a := range realAgents {
		if ownCommandLines[a.name] == nil {
			continue
		}
		b.Run(a.name, func(b *testing.B) {
			if !insideNamespace() {
				rebenchInsideNamespace(b, a.warmCache(b)...)
				return
			}
			raiseLoopback(b)
			for _, files := range []int{20_000, 1} {
				b.Run(fmt.Sprintf("files=%d/cold", files), func(b *testing.B) { a.benchmarkStart(b, files, false) })
				b.Run(fmt.Sprintf("files=%d/spare", files), func(b *testing.B) { a.benchmarkStart(b, files, true) })
			}
		})
	}
}

func (a realAgent) benchmarkStart(b *testing.B, files int, withSpare bool) {
	u, model := a.newUser(b), newMockModel(b)
	u.env = u.env.With(a.env(model.url)...)
	if files > 1 {
		u.repo, _ = testenv.RepoOf(b, files)
	}
	prompts := 0
	untilModelHasIt := func(command func(prompt string) []string) time.Duration {
		prompts++
		prompt := fmt.Sprintf("Remember the number %d.", 7000+prompts)
		argv := command(prompt)
		model.play([]move{say("I will.")}, nil)
		began := time.Now()
		u.command(argv[0], argv[1:]...).start().exits(0)
		request := model.lastRequest()
		if !strings.Contains(request.body, prompt) {
			b.Fatalf("%q: the model did not get the prompt", argv)
		}
		return request.arrived.Sub(began)
	}
	own := func(prompt string) []string {
		return ownCommandLines[a.name](os.Getenv(modulesVariable), model.url, prompt)
	}
	recoup := func(prompt string) []string {
		return []string{"recoup", "run", prompt, fmt.Sprint("--spare=", withSpare)}
	}
	spareID := ""
	// settle keeps what Recoup does in the background out of both times.
	settle := func() {
		task := u.tasks()[0]
		if task.GetId() != spareID && spareID != "" {
			b.Fatalf("the task %s did not take the spare %s", task.GetId(), spareID)
		}
		u.recoup(0, "task", "stop", task.GetId())
		if withSpare {
			spareID = u.awaitSpare().GetId()
		}
		awaitIdleMachine(b)
	}

	// An agent's first start in a home writes its settings.
	for range 2 {
		untilModelHasIt(own)
	}
	untilModelHasIt(recoup)
	settle()
	compare(b, "own-command",
		func(int) time.Duration {
			defer awaitIdleMachine(b)
			return untilModelHasIt(own)
		},
		func(int) time.Duration {
			defer settle()
			return untilModelHasIt(recoup)
		})
}

// awaitIdleMachine waits until the processors have been nine tenths idle for half a second. Agents go on working after they have answered.
func awaitIdleMachine(b *testing.B) {
	fs := testenv.Must(procfs.NewDefaultFS())(b)
	const window = time.Second / 2
	testenv.Eventually(b, "the machine is idle", func() bool {
		before := testenv.Must(fs.Stat())(b)
		time.Sleep(window)
		idle := testenv.Must(fs.Stat())(b).CPUTotal.Idle - before.CPUTotal.Idle
		return idle > 0.9*window.Seconds()*float64(len(before.CPU))
	})
}
