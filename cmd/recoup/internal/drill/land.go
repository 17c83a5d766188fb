package drill

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/git"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// gitUsageStatus is how git exits for an option that it does not know.
const gitUsageStatus = 129

func conflictAndLanding(ctx context.Context, s *stage) ([]verdict, error) {
	if err := s.git.In(s.project).Run(ctx, "merge-tree", "--write-tree", "--name-only", "HEAD", "HEAD"); git.ExitCode(err) == gitUsageStatus {
		s.View.Printf("This scene is left out: a landing needs git 2.38 or later, and this git is older.")
		return nil, nil
	}
	s.View.Printf("Once the task is done, main changes the same line. The task is then to land there.\n")
	// The other scenes' main must not move.
	project := filepath.Join(s.dir, "till")
	if err := makeProject(ctx, s.git, project); err != nil {
		return nil, err
	}
	task, err := s.runTask(ctx, exactPrompt, s.env.With(secretVariable+"="+rand.Text()), s.gated(), &materializerv1.Source{Repository: project})
	if err != nil {
		return nil, err
	}
	theirs, err := addShipping(ctx, s.git, project)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(project, noteFile), []byte(note), 0o644); err != nil {
		return nil, err
	}

	s.View.Notef("Main now adds shipping to the sum. The drill lands the task, as `recoup task land` does.")
	landing, err := s.Launch.SyncTask(ctx, &launchv1.SyncTaskRequest{TaskId: task.GetId(), Sync: &launchv1.Sync{Land: new(launchv1.Land)}})
	if err != nil {
		return nil, err
	}
	if task, err = s.Task(ctx, landing.GetTask()); err != nil {
		return nil, err
	}
	history, err := s.history(ctx, task)
	if err != nil {
		return nil, err
	}
	if history.runID == "" {
		s.View.Task(task)
		return []verdict{{false, "The conflict started a run."}}, nil
	}
	r, err := s.collect(ctx, task, history.runID)
	if err != nil {
		return nil, err
	}
	parent, err := s.git.In(project).Text(ctx, "rev-parse", "main^")
	if err != nil {
		return nil, err
	}
	status, err := s.git.In(project).Text(ctx, "status", "--porcelain")
	return append(r.conflictChecks(),
		verdict{task.GetLanded() && parent == theirs, "The task landed, and main moved forward by its one commit."},
		verdict{holds(project, totalFile, totalWithBoth), "The checkout has both the discount and the shipping."},
		verdict{status == "?? "+noteFile && holds(project, noteFile, note), "Your own file there is as you left it, and nothing else is uncommitted."},
	), err
}

func (r *record) conflictChecks() []verdict {
	return []verdict{
		{r.run.GetFailure().GetFailureClass() == recoveryv1.FailureClass_FAILURE_CLASS_MERGE_CONFLICT, "Recovery classed it as merge_conflict."},
		r.reviewCheck(),
	}
}
