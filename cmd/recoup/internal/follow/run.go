package follow

import (
	"context"
	"strings"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/server/rpc"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Run follows a run, and returns it as it was seen last. It shows the events
// from the first for which begin holds, or all if that is nil.
func (f *Follower) Run(ctx context.Context, r *recoveryv1.Run, begin func(*recoveryv1.LedgerEntry) bool) (*recoveryv1.Run, error) {
	s := &run{Follower: f, id: r.GetAttemptId(), last: r, begin: begin}
	err := f.follow(ctx, s)
	return s.last, err
}

type run struct {
	*Follower
	id string
	// after belongs to the watching goroutine, and the rest to the follower's.
	after int64

	begin func(*recoveryv1.LedgerEntry) bool
	last  *recoveryv1.Run
	// current is nil while what has been shown is behind the run.
	current *recoveryv1.Run
}

func (s *run) watch(ctx context.Context, deliver func(func())) error {
	for resp, err := range rpc.Messages(s.Recovery.WatchRun(ctx, &recoveryv1.WatchRunRequest{RunId: s.id, AfterSequence: s.after})) {
		if err != nil {
			return err
		}
		if r := resp.GetRun(); r != nil && attention.Check(r) != nil {
			return attention.ErrOldServer
		}
		s.after += int64(len(resp.GetEvents()))
		deliver(func() {
			for _, event := range resp.GetEvents() {
				if s.begin == nil || s.begin(event.GetEntry()) {
					s.begin = nil
					s.View.RunEvent(event)
				}
			}
			if s.current = resp.GetRun(); s.current != nil {
				s.last = s.current
			}
		})
	}
	return nil
}

func (s *run) decision() *decision {
	if !attention.Offers(s.current, attention.Confirm) {
		return nil
	}
	return s.confirmation(s.id, view.Latest(s.current).GetProposal().GetId())
}

func (f *Follower) confirmation(runID, proposalID string) *decision {
	return &decision{
		id:       proposalID,
		question: "Apply this fix? [y]es, [n]o and why, [c]ancel:",
		decide:   func(ctx context.Context, line string) error { return f.decideFix(ctx, runID, proposalID, line) },
	}
}

func (f *Follower) decideFix(ctx context.Context, runID, proposalID, line string) (err error) {
	word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch strings.ToLower(strings.TrimRight(word, ",:")) {
	case "y", "yes":
		_, err = f.Recovery.ConfirmRun(ctx, &recoveryv1.ConfirmRunRequest{RequestId: ids.New(), RunId: runID, ProposalId: proposalID})
	case "n", "no":
		_, err = f.Recovery.RejectRun(ctx, &recoveryv1.RejectRunRequest{
			RequestId:  ids.New(),
			RunId:      runID,
			ProposalId: proposalID,
			Reason:     redact.ForEnvironment(f.Environment).String(reason),
		})
	case "c", "cancel":
		_, err = f.Recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RequestId: ids.New(), RunId: runID})
	default:
		err = errUnclear
	}
	return err
}

func (s *run) doing() string { return "Working on a fix" }

func (s *run) needsEnvironment() bool {
	return attention.Offers(s.current, attention.SupplyEnvironment)
}

func (s *run) supply(ctx context.Context, validateOnly bool) ([]string, error) {
	return s.RunSupplier(s.id)(ctx, validateOnly)
}

// RunSupplier supplies a run with the follower's variables.
func (f *Follower) RunSupplier(runID string) Supplier {
	return func(ctx context.Context, validateOnly bool) ([]string, error) {
		resp, err := f.Recovery.SupplyEnvironment(ctx, &recoveryv1.SupplyEnvironmentRequest{RunId: runID, Environment: f.Environment, ValidateOnly: validateOnly})
		return resp.GetMissingNames(), err
	}
}

// cancel asks until the run agrees. It refuses while it applies its patch, and
// also once it has ended, but then the watch returns and ctx ends.
func (s *run) cancel(ctx context.Context) error {
	return pauses.Do(ctx, func() error {
		_, err := s.Recovery.CancelRun(ctx, &recoveryv1.CancelRunRequest{RequestId: ids.New(), RunId: s.id})
		if !apierr.Is(err, apierr.WrongState) {
			return retry.Stop(err)
		}
		return err
	})
}
