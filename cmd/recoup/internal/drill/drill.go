// Package drill drives the real services through real faults in a scratch
// project, and judges the outcome by what the services recorded.
package drill

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/recoup/recoup/cmd/recoup/internal/follow"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/internal/server/telemetry"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// A scene causes one fault, and returns its checks.
type scene struct {
	title string
	play  func(context.Context, *stage) ([]verdict, error)
}

var scenes = []scene{
	{"a red gate", redGate},
	{"a revoked key", revokedKey},
	{"a stale npm cache", staleMetadata},
	{"a deleted base branch", deletedBase},
	{"a workspace that must grow", growingWorkspace},
	{"a usage limit", usageLimit},
	{"work that an agent destroys", destroyedWork},
	{"a conflict on the way to main", conflictAndLanding},
}

type verdict struct {
	held  bool
	claim string
}

// stage is what the scenes play on.
type stage struct {
	follow.Follower
	workspace   executorv1.WorkspaceServiceClient
	tasks       launchv1.TaskWorkspaceServiceClient
	checkpoints launchv1.TaskCheckpointServiceClient
	git         git.Git
	spans       *tracetest.SpanRecorder
	// dir holds all that the drill makes, and self is this program.
	dir, self string
	project   string
	env       environ.Env
	agent     *commonv1.Agent
}

// Run plays every scene, and reports whether every check held.
func Run(ctx context.Context, out *view.View, services []service.Definition) (passed bool, err error) {
	out.NamesPhases = true // The drill's traces have those names.
	dir, err := os.MkdirTemp("", "recoup-drill-")
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s, closeStage, err := openStage(ctx, dir, out, services)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, closeStage()) }()

	out.Printf("This drill runs Recoup's four services (launch, materializer, executor and recovery) on a scratch project in %s.", dir)
	out.Printf("The agent is scripted: it speaks real ACP, but asks no model. All else is real.")
	out.Printf("The gate is the project's test, which must pass after each turn. A fixer is an agent that mends it, in a copy.")
	var total, failed int
	for i, scene := range scenes {
		out.Headingf("Scene %d of %d: %s", i+1, len(scenes), scene.title)
		verdicts, err := scene.play(ctx, s)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return false, fmt.Errorf("the scene %q broke off: %w", scene.title, err)
		}
		if len(verdicts) > 0 {
			out.Headingf("Checks")
		}
		for _, v := range verdicts {
			out.Checkf(v.held, "%s", v.claim)
			if total++; !v.held {
				failed++
			}
		}
	}
	out.Printf("")
	out.Checkf(failed == 0, "%d of %d checks held.", total-failed, total)
	if failed == 0 {
		out.Printf("Now try it in a repository of yours: recoup run \"PROMPT\" --agent claude --gate \"YOUR TESTS\"")
	}
	return failed == 0, nil
}

func openStage(ctx context.Context, dir string, out *view.View, services []service.Definition) (*stage, func() error, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	s := &stage{
		dir: dir, self: self, spans: tracetest.NewSpanRecorder(), project: filepath.Join(dir, "shop"),
		// The user's git settings may sign commits or run hooks.
		env: environ.Own().With("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=Drill", "GIT_AUTHOR_EMAIL=drill@example.com", "GIT_COMMITTER_NAME=Drill", "GIT_COMMITTER_EMAIL=drill@example.com"),
		agent: &commonv1.Agent{
			Name:      "Drill",
			Program:   &commonv1.Agent_CommandLine{CommandLine: commands.Join(self, "drill", "agent")},
			LoginHint: "Its provider has revoked its key.",
		},
	}
	s.git = git.New(proc.Standalone(), s.env, dir)
	if err := makeProject(ctx, s.git, s.project); err != nil {
		return nil, nil, err
	}

	// The checks need every span, whatever the user's own sampling is.
	if err := errors.Join(os.Unsetenv("OTEL_TRACES_SAMPLER"), os.Unsetenv("OTEL_TRACES_SAMPLER_ARG")); err != nil {
		return nil, nil, err
	}
	log := slog.New(slog.DiscardHandler)
	traces, err := telemetry.Start(ctx, "recoup-drill", log, s.spans)
	if err != nil {
		return nil, nil, err
	}
	process, err := service.Open(ctx, filepath.Join(dir, "state"), service.Config{}, log, services...)
	if err != nil {
		return nil, nil, err
	}
	stop := process.Background(ctx)

	conn := process.Conn()
	s.workspace, s.tasks = executorv1.NewWorkspaceServiceClient(conn), launchv1.NewTaskWorkspaceServiceClient(conn)
	s.checkpoints = launchv1.NewTaskCheckpointServiceClient(conn)
	s.Follower = follow.Follower{
		Launch: launchv1.NewLaunchServiceClient(conn), Recovery: recoveryv1.NewRecoveryServiceClient(conn), View: out, Person: standIn{out},
	}
	return s, func() error {
		defer telemetry.Flush(ctx, traces, log)
		return stop()
	}, nil
}

// standIn says yes where the user would.
type standIn struct{ out *view.View }

func (p standIn) Ask(question string) <-chan string {
	p.out.Ask(question)
	p.out.Printf("yes (the drill answers for you)")
	line := make(chan string, 1)
	line <- "yes"
	return line
}
