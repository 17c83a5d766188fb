package drill

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/server/rpc"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

func destroyedWork(ctx context.Context, s *stage) ([]verdict, error) {
	s.View.Printf("In its second turn, the agent wipes out its first turn's work and a note of yours. Neither was committed.\n")
	task, err := s.runTask(ctx, exactPrompt, s.env.With(scratchVariable+"="+s.dir), &launchv1.TaskSpec{Agent: s.agent}, s.source())
	if err != nil {
		return nil, err
	}
	worktree := task.GetWorkspacePath()
	if worktree == "" {
		return []verdict{{false, "The task has a worktree."}}, nil
	}
	if err := os.WriteFile(filepath.Join(worktree, noteFile), []byte(note), 0o644); err != nil {
		return nil, err
	}
	if task, err = s.prompt(ctx, task, tidyUp); err != nil {
		return nil, err
	}
	isWiped := func() bool { return holds(worktree, totalFile, totalBefore) && !holds(worktree, noteFile, note) }
	wiped := verdict{isWiped(), "The agent's commands destroyed the work and the note."}

	s.View.Notef("The drill undoes that turn, as `recoup task rewind` does.")
	rewound, err := s.rewind(ctx, task, "")
	if err != nil {
		return nil, err
	}
	back := verdict{holds(worktree, totalFile, totalRight) && holds(worktree, noteFile, note), "The rewind brought both back, byte for byte."}

	s.View.Notef("It then takes the rewind back.")
	_, err = s.rewind(ctx, task, rewound.GetPreviousCheckpointId())
	return []verdict{wiped, back, {back.held && isWiped(), "The rewind lost nothing either: it could be taken back."}}, err
}

// rewind goes back to a checkpoint, or with none undoes the last turn.
func (s *stage) rewind(ctx context.Context, task *launchv1.Task, checkpoint string) (rewound *executorv1.Rewound, _ error) {
	for resp, err := range rpc.Messages(s.checkpoints.RewindTask(ctx, &launchv1.RewindTaskRequest{TaskId: task.GetId(), CheckpointId: checkpoint})) {
		if err != nil {
			return nil, err
		}
		rewound = resp.GetRewound()
	}
	s.View.Printf("%s", view.RewoundTo(rewound))
	return rewound, nil
}
