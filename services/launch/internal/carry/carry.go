// Package carry takes commits between the caller's own repositories and a remote
// host. It only passes the bytes on: both ends are materializers.
package carry

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/hostclient"
	"github.com/recoup/recoup/internal/rpc"
	"github.com/recoup/recoup/internal/sources"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Check refuses what cannot travel.
func Check(host *hostclient.Host, all []*pb.Source) error {
	for _, source := range all {
		if host.IsRemote() && sources.IsLink(source) {
			return apierr.Invalid("%s cannot be linked from another host; use a repository in the mode worktree", sources.Place(source))
		}
	}
	return nil
}

// Operation names work, and returns the function that records its progress.
type Operation func(name string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error)

// Out brings what a remote host needs of the local repositories among some
// sources, and returns the sources as that host is to be given them.
func Out(ctx context.Context, host *hostclient.Host, given []*pb.Source, operation Operation) (ready []*pb.Source, err error) {
	for _, source := range given {
		if host.IsRemote() && !sources.IsURL(source.GetRepository()) && source.GetCheckout() == nil {
			id := source.GetId()
			if source, err = out(ctx, host, source, operation); apierr.Is(err, apierr.Faulted) {
				return nil, apierr.Amend(err, func(f *commonv1.Fault) { f.SourceId = id })
			} else if err != nil {
				return nil, err
			}
		}
		ready = append(ready, source)
	}
	return ready, nil
}

func out(ctx context.Context, host *hostclient.Host, source *pb.Source, operation Operation) (*pb.Source, error) {
	op, record, err := operation("plan-" + source.GetId())
	if err != nil {
		return nil, err
	}
	planned, err := hostclient.Follow(ctx, host.Home.Transfer.PlanSource, &pb.PlanSourceRequest{Operation: op, Source: source}, record)
	if err != nil {
		return nil, err
	}
	_, err = bundle(ctx,
		host.Home, &pb.SendBundleRequest{Repository: source.GetRepository(), Commit: planned.GetCarried().GetCheckout().GetBaseCommit(), EnvironmentId: op.GetEnvironmentId()},
		host, &pb.ReceiveBundleRequest{Destination: &pb.Destination{Repository: source.GetRepository(), Mirror: true, EnvironmentId: op.GetEnvironmentId()}})
	return planned, err
}

// Back brings a worktree's work into a local repository, and returns the branch that has it.
func Back(ctx context.Context, host *hostclient.Host, source *pb.Source, repository, environmentID string) (string, error) {
	return bundle(ctx,
		host, &pb.SendBundleRequest{Repository: source.GetCheckout().GetPath(), EnvironmentId: environmentID},
		host.Home, &pb.ReceiveBundleRequest{Destination: &pb.Destination{Repository: repository, EnvironmentId: environmentID}, Branch: source.GetCheckout().GetBranch()})
}

// IsSaved reports whether a worktree has no work but what has been pulled or pushed.
func IsSaved(ctx context.Context, host *hostclient.Host, source *pb.Source, environmentID string) (bool, error) {
	known := []string{source.GetCheckout().GetBaseCommit()}
	// A repository that cannot be asked vouches for nothing.
	pushed, _ := host.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: &pb.Destination{Repository: source.GetCheckout().GetPath()}, RemoteOnly: true})
	pulled, _ := host.Home.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: &pb.Destination{Repository: source.GetRepository(), EnvironmentId: environmentID}})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp, err := range rpc.Messages(host.Transfer.SendBundle(ctx, &pb.SendBundleRequest{
		Repository: source.GetCheckout().GetPath(), KnownCommits: slices.Concat(known, pushed.GetCommits(), pulled.GetCommits()),
	})) {
		if err != nil || len(resp.GetPiece().GetData()) > 0 {
			return false, err
		}
	}
	return true, nil
}

func bundle(ctx context.Context, from *hostclient.Host, send *pb.SendBundleRequest, to *hostclient.Host, first *pb.ReceiveBundleRequest) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tips, err := to.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: first.GetDestination()})
	if err != nil {
		return "", err
	}
	send.KnownCommits = tips.GetCommits()
	receiver, err := to.Transfer.ReceiveBundle(ctx)
	if err != nil {
		return "", err
	}
	for resp, err := range rpc.Messages(from.Transfer.SendBundle(ctx, send)) {
		if err == nil {
			first.Piece = resp.GetPiece()
			err = receiver.Send(first)
		}
		if first = new(pb.ReceiveBundleRequest); errors.Is(err, io.EOF) {
			break // The receiver has given up, and says why below.
		} else if err != nil {
			return "", err
		}
	}
	resp, err := receiver.CloseAndRecv()
	return resp.GetBranch(), err
}
