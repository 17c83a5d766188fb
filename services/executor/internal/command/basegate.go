package command

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/commands"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
	"github.com/recoup/recoup/services/executor/internal/store/gobstore"
)

const (
	baseGateVersion = 1
	baseGateLife    = 14 * 24 * time.Hour
)

// Copies makes scratch copies.
type Copies interface {
	MakeScratch(context.Context, *operation.Op, *executorv1.CreateScratchRequest) (*executorv1.Scratch, error)
	RemoveScratch(context.Context, *executorv1.RemoveScratchRequest) (*executorv1.RemoveScratchResponse, error)
}

// baseGate is how a gate ended on some commits.
type baseGate struct {
	// Result is a CommandResult, and Root is the copy that its output names.
	Result []byte
	Root   string
}

func openBaseGates(dir string) (gobstore.Store[baseGate], error) {
	kept, err := gobstore.Open[baseGate](dir, baseGateVersion)
	if err != nil {
		return kept, err
	}
	// Ignore the error: a result that cannot be read is only made again.
	_ = kept.Each(func(key string, _ *baseGate, saved time.Time) error {
		if time.Since(saved) > baseGateLife {
			return kept.Remove(key)
		}
		return nil
	})
	return kept, nil
}

// RunBaseGate implements CommandService.
func (s *Server) RunBaseGate(req *executorv1.RunBaseGateRequest, stream grpc.ServerStreamingServer[executorv1.RunBaseGateResponse]) error {
	if err := commands.Check("gate", req.GetGate()); err != nil {
		return err
	}
	return operation.Serve(stream.Context(), s.host.Operations, req.GetOperation(),
		func(ctx context.Context, op *operation.Op) (*commonv1.CommandResult, error) {
			kept, err := s.baseGateOnce(ctx, op, req)
			if err != nil {
				return nil, err
			}
			result := new(commonv1.CommandResult)
			err = proto.Unmarshal(kept.Result, result)
			result.Output = bytes.ReplaceAll(result.GetOutput(), []byte(kept.Root), []byte(req.GetRoot()))
			return result, err
		},
		func(p *hostv1.Progress, result *commonv1.CommandResult) error {
			return stream.Send(&executorv1.RunBaseGateResponse{Progress: p, Result: result})
		})
}

// baseGateKey is the same for every task that would run this gate on these commits.
func baseGateKey(req *executorv1.RunBaseGateRequest) (string, error) {
	dir, err := filepath.Rel(req.GetRoot(), req.GetDirectory())
	facts := []string{commands.Line(req.GetGate()), dir}
	for _, checkout := range req.GetCheckouts() {
		facts = append(facts, checkout.GetCommit())
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", facts))), err
}

func (s *Server) baseGateOnce(ctx context.Context, op *operation.Op, req *executorv1.RunBaseGateRequest) (*baseGate, error) {
	key, err := baseGateKey(req)
	if err != nil {
		return nil, err
	}
	unlock, err := s.byBaseGate.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if kept, err := s.baseGates.Load(key); err == nil && !req.GetAgain() {
		return kept, nil
	}

	scratch, err := s.copies.MakeScratch(ctx, op, &executorv1.CreateScratchRequest{
		ScratchId: op.Owner, Directory: req.GetRoot(), CutLinks: req.GetCutLinks(), Checkouts: req.GetCheckouts(),
	})
	if err != nil {
		return nil, err
	}
	result, err := s.run(ctx, op, &executorv1.RunCommandRequest{Command: req.GetGate(), Directory: req.GetDirectory(), Scratch: scratch})
	_, removeErr := s.copies.RemoveScratch(ctx, &executorv1.RemoveScratchRequest{ScratchId: op.Owner})
	if err != nil {
		return nil, err
	}
	kept := &baseGate{Root: scratch.GetRoot()}
	kept.Result, err = proto.Marshal(result)
	// A gate that was killed has said nothing about the base.
	if hasVerdict := commands.Passed(result) || result.GetStatus() == commonv1.CommandStatus_COMMAND_STATUS_FAILED; hasVerdict && err == nil {
		err = s.baseGates.Save(key, kept)
	}
	return kept, errors.Join(err, removeErr)
}
