package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/control/durable"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// version1Input is the input of either of version 1's workflows.
type version1Input struct {
	TaskID string `json:"task_id"`
	// Turn is for the workflow "turn".
	Turn int64 `json:"turn"`
	// The rest are for the workflow "change".
	ID            string `json:"id"`
	Title         string `json:"title"`
	Host          string `json:"host"`
	EnvironmentID string `json:"environment_id"`
}

// Upgrade turns the work that version 1 left unfinished into jobs. It may be repeated.
func (s *Store) Upgrade(ctx context.Context, workflows []durable.Version1) error {
	for _, w := range workflows {
		var in version1Input
		err := json.Unmarshal(w.Input, &in)
		if err == nil && w.Name == "turn" {
			err = s.upgradeTurn(ctx, in, w.Steps)
		}
		if err != nil && !apierr.Is(err, apierr.NotFound) {
			return fmt.Errorf("upgrading the work of task %s: %w", in.TaskID, err)
		}
	}
	// These had a turn whose workflow had not begun.
	active, err := s.All(ctx, Active)
	if err != nil {
		return err
	}
	for _, t := range slices.DeleteFunc(active, func(t *pb.Task) bool { return !task.NeedsUpgrade(t) }) {
		if _, err := s.Change(ctx, t.GetId(), records.Mark{}, func(tx task.Tx) { tx.Upgrade(nil) }); err != nil {
			return err
		}
	}
	// Debts come last, since a debt's own job needs the task's turns to be jobs already.
	for _, w := range workflows {
		if err := s.oweVersion1Hold(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) upgradeTurn(ctx context.Context, in version1Input, stored []durable.Version1Step) error {
	var finished []task.Version1Step
	for _, step := range stored {
		result := task.Version1Step{Name: step.Name}
		if err := json.Unmarshal(step.Result, &result); err != nil {
			return err
		}
		finished = append(finished, result)
	}
	_, err := s.Change(ctx, in.TaskID, records.Mark{}, func(tx task.Tx) {
		if tx.Task.GetCurrentTurn() == in.Turn {
			tx.Upgrade(finished)
		}
	})
	return err
}

// oweVersion1Hold has the host cleared of a change, whose caller is gone, or of a turn that ended before its release.
func (s *Store) oweVersion1Hold(ctx context.Context, w durable.Version1) error {
	var in version1Input
	if err := json.Unmarshal(w.Input, &in); err != nil {
		return err
	}
	owe := func(tx task.Tx) error {
		switch {
		case w.Name == "change":
			tx.Owe(&pb.Hold{Name: in.ID, SettleSources: true, EnvironmentId: in.EnvironmentID}, time.Now())
		case task.FindJob(tx.Task, in.Turn) == nil:
			tx.Owe(task.Version1Hold(tx.Task, in.Turn), time.Now())
		}
		return nil
	}
	_, err := s.Try(ctx, in.TaskID, records.Mark{}, owe)
	if !apierr.Is(err, apierr.NotFound) {
		return err
	}
	if w.Name != "change" {
		return nil // Nothing says which host the task had.
	}
	tombstone := &pb.Task{
		Id: in.TaskID, Title: in.Title, Spec: &pb.TaskSpec{Host: in.Host}, CreatedAt: timestamppb.Now(),
		Removed: true, ReachedHost: true,
	}
	_, err = s.Add(ctx, "", tombstone, owe)
	return err
}
