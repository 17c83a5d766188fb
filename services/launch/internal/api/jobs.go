package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/launch/internal/jobs"
	"github.com/recoup/recoup/services/launch/internal/task"
	"github.com/recoup/recoup/services/launch/internal/transfer"
)

// jobRequest is what the requests for a job have in common.
type jobRequest interface {
	GetTaskId() string
	GetEnvironment() *commonv1.Environment
}

// serveJob streams a job's activity, and then the task.
func (s *Server) serveJob(ctx context.Context, req jobRequest, job *pb.Job, run func(context.Context, jobs.Call) (*pb.Task, error), send func(*pb.Update) error) error {
	ctx, t, _, err := s.find(ctx, req.GetTaskId())
	if err != nil {
		return err
	}
	job.Origin = pb.JobOrigin_JOB_ORIGIN_PERSON
	t, err = run(ctx, jobs.Call{Task: t, Job: job, Environment: req.GetEnvironment(), Report: send})
	if err != nil {
		return err
	}
	return send(&pb.Update{Task: t, JobId: job.GetId()})
}

// AttachSources implements TaskWorkspaceService.
func (s *Server) AttachSources(req *pb.AttachSourcesRequest, stream grpc.ServerStreamingServer[pb.AttachSourcesResponse]) error {
	rows, secrets, err := task.NewSources(req.GetSources())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(rows, func(row *materializerv1.Source) bool { return row.GetDirectory() != "" }) {
		return apierr.Invalid("a task's directory is chosen when it starts; attach the source without one")
	}
	attach := func(ctx context.Context, call jobs.Call) (*pb.Task, error) {
		if req.GetForAgent() {
			call.Job.Origin = pb.JobOrigin_JOB_ORIGIN_AGENT
			if err := task.CheckAllowed(call.Task, rows); err != nil {
				return nil, err
			}
		}
		if err := task.MarkForLanding(call.Task, rows); err != nil {
			return nil, err
		}
		if err := transfer.Check(s.Hosts.Of(call.Task.GetSpec().GetHost()), rows); err != nil {
			return nil, err
		}
		call.Environment = hostclient.WithVariables(call.Environment, secrets)
		return s.Jobs.Attach(ctx, call)
	}
	job := &pb.Job{Kind: &pb.Job_Attach{Attach: &pb.AttachJob{Sources: rows, Wait: req.GetWait(), Live: req.GetLive()}}}
	return s.serveJob(stream.Context(), req, job, attach, func(u *pb.Update) error {
		resp := &pb.AttachSourcesResponse{Update: u}
		// A source that the task had already keeps its old id.
		for _, row := range rows {
			if added := task.Row(u.GetTask(), row.GetId()); added != nil {
				resp.Attached = append(resp.Attached, added)
			}
		}
		return stream.Send(resp)
	})
}

// DetachSource implements TaskWorkspaceService.
func (s *Server) DetachSource(req *pb.DetachSourceRequest, stream grpc.ServerStreamingServer[pb.DetachSourceResponse]) error {
	job := &pb.DetachJob{Force: req.GetForce()}
	detach := func(ctx context.Context, call jobs.Call) (*pb.Task, error) {
		// Only the id is stored, since a URL that a person types may hold a password.
		source, err := task.FindSource(call.Task, req.GetSource())
		if err != nil {
			return nil, err
		}
		job.SourceId = source.GetId()
		return s.Jobs.Run(ctx, call)
	}
	return s.serveJob(stream.Context(), req, &pb.Job{Kind: &pb.Job_Detach{Detach: job}}, detach, func(u *pb.Update) error {
		return stream.Send(&pb.DetachSourceResponse{Update: u})
	})
}

// RemoveTask implements TaskWorkspaceService.
func (s *Server) RemoveTask(req *pb.RemoveTaskRequest, stream grpc.ServerStreamingServer[pb.RemoveTaskResponse]) error {
	if req.GetPurge() {
		if t, err := s.Store.FindEvenRemoved(stream.Context(), req.GetTaskId()); err == nil && t.GetRemoved() {
			if t, err = s.Jobs.Purge(stream.Context(), t, req.GetEnvironment()); err != nil {
				return err
			}
			return stream.Send(&pb.RemoveTaskResponse{Update: &pb.Update{Task: t}})
		}
	}
	job := &pb.Job{Kind: &pb.Job_Remove{Remove: &pb.RemoveJob{Force: req.GetForce(), Purge: req.GetPurge()}}}
	return s.serveJob(stream.Context(), req, job, s.Jobs.Remove, func(u *pb.Update) error {
		return stream.Send(&pb.RemoveTaskResponse{Update: u})
	})
}

// PublishTask implements TaskWorkspaceService.
func (s *Server) PublishTask(req *pb.PublishTaskRequest, stream grpc.ServerStreamingServer[pb.PublishTaskResponse]) error {
	publication := req.GetPublication()
	if !publication.GetPush() && (publication.GetCommitMessage() == "" || publication.GetPullRequestTitle() != "") {
		return apierr.Invalid("ask for a commit or a push; a pull request needs a push")
	}
	untilMerged := req.GetUntilMerged()
	if (untilMerged != nil || publication.GetDraft()) && publication.GetPullRequestTitle() == "" {
		return apierr.Invalid("until_merged and draft are for a pull request; give its title")
	}
	autoConfirm := &recoveryv1.Policy{AutoConfirm: untilMerged.GetAutoConfirm()}
	if err := cmp.Or(task.CheckUntilMerged(untilMerged), fixpolicy.CheckAutoConfirm(autoConfirm, s.AllowAutoConfirm)); err != nil {
		return err
	}
	publication.Story = nil
	job := &pb.Job{Kind: &pb.Job_Publish{Publish: &pb.PublishJob{Publication: publication, UntilMerged: untilMerged}}}
	return s.serveJob(stream.Context(), req, job, s.Jobs.Run, func(u *pb.Update) error {
		return stream.Send(&pb.PublishTaskResponse{Update: u})
	})
}
