package drill

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/recoup/recoup/internal/host/npmregistry"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func staleMetadata(ctx context.Context, s *stage) ([]verdict, error) {
	_, nodeErr := s.env.LookPath("node", s.dir)
	npxPath, err := s.env.LookPath("npx", s.dir)
	if errors.Join(nodeErr, err) != nil {
		s.View.Printf("This scene is left out: it needs Node.js and npm, and they are not on PATH.")
		return nil, nil
	}
	s.View.Printf("The agent is an npm package, published after real npm cached the list of its versions.")
	s.View.Printf("The registry is on loopback, and npm has a scratch cache.\n")
	registry := npmregistry.Start()
	defer registry.Close()
	npmrc := filepath.Join(s.dir, "npmrc")
	env := slices.DeleteFunc(slices.Clone(s.env), npmregistry.IsNPMVariable).With(
		"npm_config_userconfig="+npmrc, "npm_config_globalconfig="+npmrc+"-global", "npm_config_cache="+filepath.Join(s.dir, "npm"))
	npx := func(p npmregistry.Package) ([]byte, error) {
		cmd := exec.CommandContext(ctx, npxPath, "--yes", "--prefer-offline", "--package="+p.Spec(), "-c", "exit 0")
		cmd.Dir, cmd.Env = s.dir, env.With("npm_config_update_notifier=false")
		return cmd.CombinedOutput()
	}

	old := npmregistry.Package{
		Name: "drill-agent", Version: "1.0.0", Bin: map[string]string{"drill-agent": "start"},
		Files: map[string]string{"start": "#!/bin/sh\nexec " + commands.Join(s.self, "drill", "agent") + "\n"},
	}
	newer := old
	newer.Version = "1.0.1"
	if err := errors.Join(os.WriteFile(npmrc, []byte(registry.Settings()), 0o600), registry.Publish(old)); err != nil {
		return nil, err
	}
	if out, err := npx(old); err != nil {
		return nil, errors.Join(err, errors.New(string(out)))
	}
	if err := registry.Publish(newer); err != nil {
		return nil, err
	}
	plain, _ := npx(newer) // Its failure is the fault that the scene is about.
	s.View.Notef("Plain npx says:")
	s.View.Output(bytes.Join(slices.Collect(bytes.Lines(plain))[:min(2, bytes.Count(plain, []byte("\n")))], nil))

	task, err := s.runTask(ctx, firstPrompt, env, &launchv1.TaskSpec{Agent: &commonv1.Agent{Name: "npm:" + newer.Spec()}}, s.source())
	if err != nil {
		return nil, err
	}
	history, err := s.history(ctx, task)
	trees, _ := filepath.Glob(filepath.Join(s.dir, "npm", "_npx", "*", "node_modules", old.Name))
	return []verdict{
		{bytes.Contains(plain, []byte("ETARGET")), "Plain npx failed with ETARGET."},
		{task.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && history.failures == 0, "The task completed, and shows no failure."},
		{slices.Equal(history.heals, []commonv1.HealKind{commonv1.HealKind_HEAL_KIND_STALE_METADATA}), "Recoup said what it had healed, and recorded it once."},
		{len(trees) == 2 && registry.Downloads(newer) == 1, "The new version was downloaded once, and the old one's tree is intact."},
	}, err
}
