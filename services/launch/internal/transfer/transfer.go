// Package transfer takes commits between the caller's own repositories and a remote
// host, or a host's checkpoints. It only passes the bytes on.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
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
type Operation func(ctx context.Context, name string) (*hostv1.Operation, func(context.Context, *hostv1.Progress) error, error)

// Out brings what a remote host needs of the local repositories among some
// sources, and returns the sources as that host is to be given them.
func Out(ctx context.Context, host *hostclient.Host, given []*pb.Source, operation Operation) (ready []*pb.Source, err error) {
	for _, source := range given {
		if host.IsRemote() && !sources.IsURL(source.GetRepository()) {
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
	if source.GetCheckout() != nil {
		return source, again(ctx, host, source, operation)
	}
	op, record, err := operation(ctx, "plan-"+source.GetId())
	if err != nil {
		return nil, err
	}
	planned, err := hostclient.Follow(ctx, host.Home.Transfer.PlanSource, &pb.PlanSourceRequest{Operation: op, Source: source}, record)
	if err != nil {
		return nil, err
	}
	return planned, toMirror(ctx, host, source, source.GetRepository(), planned.GetCarried().GetCheckout().GetBaseCommit(), op.GetEnvironmentId())
}

// again sends a worktree's base once more if the host has lost its mirror, as a container that was made anew has.
func again(ctx context.Context, host *hostclient.Host, source *pb.Source, operation Operation) error {
	tips, err := host.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: mirrorOf(source, "")})
	if err != nil || slices.Contains(tips.GetCommits(), source.GetCheckout().GetBaseCommit()) {
		return err
	}
	op, _, err := operation(ctx, "plan-"+source.GetId())
	if err != nil {
		return err
	}
	return toMirror(ctx, host, source, source.GetRepository(), source.GetCheckout().GetBaseCommit(), op.GetEnvironmentId())
}

func mirrorOf(source *pb.Source, environmentID string) *pb.Destination {
	return &pb.Destination{Repository: source.GetRepository(), Mirror: true, EnvironmentId: environmentID}
}

// toMirror sends a commit of a local repository to the host's mirror of a source.
func toMirror(ctx context.Context, host *hostclient.Host, source *pb.Source, repository, commit, environmentID string) error {
	_, _, err := bundle(ctx,
		host.Home, &pb.SendBundleRequest{Repository: repository, Commit: commit, EnvironmentId: environmentID},
		host, &pb.ReceiveBundleRequest{Destination: mirrorOf(source, environmentID)})
	return err
}

// Back brings a worktree's work into a local repository, and returns the branch that has it.
func Back(ctx context.Context, host *hostclient.Host, source *pb.Source, repository, environmentID string) (string, error) {
	commit, branch, err := bundle(ctx,
		host, &pb.SendBundleRequest{Repository: source.GetCheckout().GetPath(), EnvironmentId: environmentID},
		host.Home, &pb.ReceiveBundleRequest{Destination: &pb.Destination{Repository: repository, EnvironmentId: environmentID}, Branch: source.GetCheckout().GetBranch()})
	if err == nil && host.IsDisposable() && sources.IsURL(source.GetRepository()) {
		// IsSaved cannot know which clone to ask, so the mirror is told what has come home.
		err = toMirror(ctx, host, source, repository, commit, environmentID)
	}
	return branch, err
}

// IsSaved reports whether a worktree has no work but what has been pulled or pushed.
func IsSaved(ctx context.Context, host *hostclient.Host, source *pb.Source, environmentID string) (bool, error) {
	// A repository that cannot be asked vouches for nothing.
	pushed, _ := host.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: mirrorOf(source, ""), RemoteOnly: true})
	pulled, _ := host.Home.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: &pb.Destination{Repository: source.GetRepository(), EnvironmentId: environmentID}})
	known := append(pushed.GetCommits(), source.GetCheckout().GetBaseCommit())
	if hasLFS(ctx, host, source, known) {
		return false, apierr.New(apierr.WouldLoseWork, "nothing was removed, because %s has Git LFS content, which a pull does not bring back; push it, or give --force", sources.Name(source))
	}
	known = append(known, pulled.GetCommits()...)
	saved, err := isKnown(ctx, host, source, known)
	if apierr.FaultOf(err).GetCategory() != apierr.SourceMissing {
		return saved, err
	}
	// The worktree is gone, and its branch may not be.
	left, err := host.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: mirrorOf(source, "")})
	return err == nil && !slices.ContainsFunc(left.GetCommits(), func(tip string) bool { return !slices.Contains(known, tip) }), err
}

// hasLFS leaves any error to isKnown, which makes the same call.
func hasLFS(ctx context.Context, host *hostclient.Host, source *pb.Source, known []string) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp := range rpc.Messages(host.Transfer.SendBundle(ctx, &pb.SendBundleRequest{Repository: source.GetCheckout().GetPath(), KnownCommits: known})) {
		return resp.GetPiece().GetHasLfs()
	}
	return false
}

// isKnown reports whether some commits reach all the work in a worktree. Work
// beside it is a refusal, since no pull would save that.
func isKnown(ctx context.Context, host *hostclient.Host, source *pb.Source, known []string) (bool, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for resp, err := range rpc.Messages(host.Transfer.SendBundle(ctx, &pb.SendBundleRequest{Repository: source.GetCheckout().GetPath(), KnownCommits: known})) {
		if err != nil || len(resp.GetPiece().GetData()) > 0 {
			return false, err
		} else if resp.GetPiece().GetHasOtherWork() {
			return false, apierr.New(apierr.WouldLoseWork, "nothing was removed, because %s has a stash or another branch, which a pull does not bring back; have the agent merge or drop it, or give --force", sources.Name(source))
		}
	}
	return true, nil
}

// bundle passes a commit, or all the work in a checkout, from one materializer to another.
func bundle(ctx context.Context, from *hostclient.Host, send *pb.SendBundleRequest, to *hostclient.Host, first *pb.ReceiveBundleRequest) (commit, branch string, _ error) {
	return receive(ctx, to, first, func(ctx context.Context, known []string, pass func(*pb.BundlePiece) error) error {
		send.KnownCommits = known
		for resp, err := range rpc.Messages(from.Transfer.SendBundle(ctx, send)) {
			if err != nil {
				return err
			}
			if err := pass(resp.GetPiece()); err != nil {
				return err
			}
		}
		return nil
	})
}

// sender passes on the pieces of a bundle that leaves out what the known commits reach.
type sender func(ctx context.Context, known []string, pass func(*pb.BundlePiece) error) error

func receive(ctx context.Context, to *hostclient.Host, first *pb.ReceiveBundleRequest, send sender) (commit, branch string, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tips, err := to.Transfer.ListTips(ctx, &pb.ListTipsRequest{Destination: first.GetDestination()})
	if err != nil {
		return "", "", err
	}
	receiver, err := to.Transfer.ReceiveBundle(ctx)
	if err != nil {
		return "", "", err
	}
	next := first
	err = send(ctx, tips.GetCommits(), func(piece *pb.BundlePiece) error {
		req := next
		req.Piece = piece
		next = new(pb.ReceiveBundleRequest)
		commit = cmp.Or(commit, piece.GetCommit())
		return receiver.Send(req)
	})
	// EOF means that the receiver has given up, and it says why below.
	if err != nil && !errors.Is(err, io.EOF) {
		return "", "", err
	}
	resp, err := receiver.CloseAndRecv()
	return commit, resp.GetBranch(), err
}
