package api

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/control/records"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/store"
	"github.com/recoup/recoup/services/launch/internal/task"
)

// GetTask implements LaunchService.
func (s *Server) GetTask(ctx context.Context, req *pb.GetTaskRequest) (*pb.GetTaskResponse, error) {
	find := s.Store.Find
	if req.GetEvenIfRemoved() {
		find = s.Store.FindEvenRemoved
	}
	t, err := find(ctx, req.GetTaskId())
	if err != nil || !req.GetCompare() {
		return &pb.GetTaskResponse{Task: t}, err
	}
	t = s.Positions.Now(ctx, t)
	newest, _, err := s.Store.List(ctx, store.Present, records.Page{})
	s.Positions.Refresh(newest)
	task.FillOverlaps([]*pb.Task{t}, newest)
	return &pb.GetTaskResponse{Task: t}, err
}

// ListTasks implements LaunchService.
func (s *Server) ListTasks(ctx context.Context, req *pb.ListTasksRequest) (*pb.ListTasksResponse, error) {
	if err := task.CheckLabels(req.GetLabels()); err != nil {
		return nil, err
	}
	among := store.Present
	if req.GetRemoved() {
		among = store.Removed
	}
	page := records.Page{Size: req.GetPageSize(), Token: req.GetPageToken()}
	tasks, next, err := s.Store.List(ctx, store.Matching(among, req.GetLabels(), req.GetStates()), page)
	tasks = slices.DeleteFunc(tasks, func(t *pb.Task) bool { return t.GetRemoved() && !task.MayBecomeRestorable(t, time.Now()) })
	if req.GetCompare() {
		s.Positions.Refresh(tasks)
		task.FillOverlaps(tasks, tasks)
	}
	for _, t := range tasks {
		shorten(t)
	}
	return &pb.ListTasksResponse{Tasks: tasks, NextPageToken: next}, err
}

// shorten drops what would make a page of tasks pass gRPC's limit on a message.
func shorten(t *pb.Task) {
	for _, comparison := range t.GetPosition().GetComparisons() {
		comparison.ChangedFiles = nil
	}
	if result := t.GetGateResult(); result != nil {
		result.Output = nil
	}
	for _, question := range t.GetQuestions() {
		question.ToolCall.Diff, question.ToolCall.Output = "", ""
	}
	t.LastReply = clip.TailText(t.GetLastReply(), 256)
}

// WatchTask implements LaunchService.
func (s *Server) WatchTask(req *pb.WatchTaskRequest, stream grpc.ServerStreamingServer[pb.WatchTaskResponse]) error {
	t, err := s.Store.Find(stream.Context(), req.GetTaskId())
	if err != nil {
		return err
	}
	defer s.Outbox.Watching(t.GetId())()
	// A job that waits for variables needs its watcher to supply them, also on a task at rest.
	isOver := func(t *pb.Task) bool {
		hasWork := !task.AtRest(t) || req.GetUntilJobsEnd() && task.GoesOnUnaided(t)
		return !hasWork && !t.GetWaitingForEnvironment()
	}
	return s.Store.Watch(stream.Context(), t.GetId(), req.GetAfterSequence(), isOver,
		func(events []*pb.TaskEvent, t *pb.Task) error {
			return stream.Send(&pb.WatchTaskResponse{Events: events, Task: t})
		})
}

// WatchEvents implements LaunchService.
func (s *Server) WatchEvents(req *pb.WatchEventsRequest, stream grpc.ServerStreamingServer[pb.WatchEventsResponse]) (err error) {
	after := req.GetAfterCursor()
	if req.AfterCursor == nil {
		if after, err = s.Store.FeedEnd(stream.Context()); err != nil {
			return err
		}
	}
	return s.Store.Feed(stream.Context(), after, func(batch []records.Fed[*pb.TaskEvent], reached int64) error {
		resp := &pb.WatchEventsResponse{Cursor: reached}
		for _, fed := range batch {
			resp.Events = append(resp.Events, &pb.FleetEvent{TaskId: fed.ID, Event: fed.Event, Cursor: fed.Position})
		}
		return stream.Send(resp)
	})
}
