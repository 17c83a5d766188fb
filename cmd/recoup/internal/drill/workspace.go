package drill

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func deletedBase(ctx context.Context, s *stage) ([]verdict, error) {
	s.View.Printf("The task is to start from the branch release, which has been deleted on the remote.\n")
	remote, clone := filepath.Join(s.dir, "remote.git"), filepath.Join(s.dir, "clone")
	for _, args := range [][]string{
		{"clone", "--quiet", "--bare", "--single-branch", s.project, remote},
		{"-C", remote, "branch", "release"},
		{"clone", "--quiet", remote, clone},
		{"-C", remote, "branch", "--delete", "release"},
	} {
		if err := s.git.Run(ctx, args...); err != nil {
			return nil, err
		}
	}
	task, err := s.runTask(ctx, firstPrompt, s.env, &launchv1.TaskSpec{Agent: s.agent}, &materializerv1.Source{Repository: clone, Base: "release"})
	if err != nil {
		return nil, err
	}
	history, err := s.history(ctx, task)
	source := task.GetSources()[0]
	return []verdict{
		{task.GetState() == launchv1.TaskState_TASK_STATE_COMPLETED && history.failures == 0, "The task completed, and shows no failure."},
		{slices.Equal(history.heals, []commonv1.HealKind{commonv1.HealKind_HEAL_KIND_BASE_BRANCH}), "Recoup said what it had healed, and recorded it once."},
		{source.GetBase() == "main" && source.GetCheckout().GetBaseRef() == "refs/remotes/origin/main", "The task started from the remote's default branch, and records that as its base."},
	}, err
}

func growingWorkspace(ctx context.Context, s *stage) ([]verdict, error) {
	s.View.Printf("After its first turn, the task is given a second repository and a folder.\n")
	prices, notes := filepath.Join(s.dir, "prices"), filepath.Join(s.dir, "notes")
	if err := errors.Join(makeProject(ctx, s.git, prices), os.Mkdir(notes, 0o700)); err != nil {
		return nil, err
	}
	task, err := s.runTask(ctx, firstPrompt, s.env, &launchv1.TaskSpec{Agent: s.agent}, s.source())
	if err != nil {
		return nil, err
	}
	before := task.GetWorkspacePath()
	for resp, err := range rpc.Messages(s.tasks.AttachSources(ctx, &launchv1.AttachSourcesRequest{
		TaskId: task.GetId(), Sources: []*materializerv1.Source{{Repository: prices}, {Folder: notes}},
	})) {
		if err != nil {
			return nil, err
		}
		for _, activity := range resp.GetUpdate().GetActivities() {
			s.View.Activity(activity)
		}
	}
	if task, err = s.prompt(ctx, task, lookAround); err != nil {
		return nil, err
	}
	var said strings.Builder
	for resp, err := range rpc.Messages(s.Launch.WatchTask(ctx, &launchv1.WatchTaskRequest{TaskId: task.GetId()})) {
		if err != nil {
			return nil, err
		}
		for _, event := range resp.GetEvents() {
			said.WriteString(event.GetActivity().GetMessage())
		}
	}
	work, err := os.ReadFile(filepath.Join(before, totalFile))
	return []verdict{
		{len(task.GetSources()) == 3 && task.GetWorkspacePath() == task.GetRootPath(), "The task has three sources, and works in the folder that holds them."},
		{strings.Contains(said.String(), "I am in "+filepath.Base(task.GetRootPath())+", and see notes, prices, shop."), "The agent runs in that folder, and sees all three."},
		{strings.Contains(said.String(), remembers), "It remembers its first turn."},
		{string(work) == totalWrong, "Its uncommitted work is as it left it."},
	}, err
}
