// Package follow shows work as it happens, and brings a person in when it
// needs one.
package follow

import (
	"context"
	"errors"
	"time"

	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/retry"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/server/rpc"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// maxOutage is how long a server may be out of reach, as it is during a restart.
const maxOutage = time.Minute

// pauses stay short, since a person is watching.
var pauses = retry.Pauses{First: 100 * time.Millisecond, Longest: 500 * time.Millisecond}

// Person is someone who can be asked.
type Person interface {
	// Ask shows a question, and gives the first line that they type once it is there:
	// what they typed earlier cannot be meant for it. The channel is closed if they have left.
	Ask(question string) <-chan string
}

// Follower follows tasks and runs.
type Follower struct {
	Launch   launchv1.LaunchServiceClient
	Recovery recoveryv1.RecoveryServiceClient
	View     *view.View
	// Environment is supplied again to work whose host has lost it.
	Environment *commonv1.Environment
	// Person is nil if nobody is there. Following then ends where one is needed.
	Person Person
	// Owns makes the end of the context cancel the work, and not merely leave it.
	Owns bool
	// FollowsJobs has a task's commits, removals and the like followed too, and not only its turns.
	FollowsJobs bool

	// shown is the sequence of the latest event of a task to have been shown.
	shown int64
}

// subject is a task or a run.
type subject interface {
	// watch streams from where it last left off until the work ends. Each
	// function that it hands over shows a batch, on the follower's goroutine.
	watch(ctx context.Context, deliver func(show func())) error
	// decision returns what the work waits for a person to decide, or nil.
	decision() *decision
	// doing says in a few words what the work is busy with.
	doing() string
	needsEnvironment() bool
	supply(ctx context.Context, validateOnly bool) (missing []string, err error)
	cancel(context.Context) error
}

// decision is something that a person is asked.
type decision struct {
	id       string
	question string
	// introduce, if set, shows what the question is about.
	introduce func()
	// decide acts on a line. It returns errUnclear for one that is no answer.
	decide func(ctx context.Context, line string) error
}

var errUnclear = errors.New("that is not one of the answers")

// follow returns when the work ends, or needs a person who is not there.
func (f *Follower) follow(interrupt context.Context, s subject) error {
	f.View.LeavesQuestions = f.Person != nil
	defer f.View.Settle()
	refresh := time.NewTicker(view.RefreshEvery)
	defer refresh.Stop()
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupt))
	defer cancel()
	batches, ended := make(chan func()), make(chan error, 1)
	go func() { ended <- keepWatching(ctx, s, batches) }()

	var (
		introduced, asked, decided string
		lines                      <-chan string
		cancelled                  chan error
		interrupted                = interrupt.Done()
	)
	for {
		select {
		case now := <-refresh.C:
			// Nothing is drawn over a question, or over what is typed for it.
			if lines == nil {
				f.View.Refresh(s.doing(), now)
			}
			continue
		case show := <-batches:
			if lines == nil {
				show()
			} else if f.View.BelowQuestion(show) {
				introduced, asked = "", "" // Whatever was written must not pass for what is asked about.
			}
			if s.needsEnvironment() {
				if err := f.supplyVariables(interrupt, s.supply); err != nil && interrupt.Err() == nil {
					return err
				}
			}
		case line, open := <-lines:
			if !open {
				f.View.Printf("")
				return nil
			}
			switch err := s.decision().decide(ctx, line); {
			case err == nil, apierr.Is(err, apierr.Stale), apierr.Is(err, apierr.WrongState):
				decided = asked // By this person, or by someone else just before.
			case apierr.Is(err, apierr.Conflict), apierr.Is(err, apierr.InvalidArgument):
				f.View.Checkf(false, "%s", apierr.From(err).Message) // They can put that right, and answer again.
			case errors.Is(err, errUnclear):
				f.View.Notef("  Type one of the choices, or its first letter.")
			default:
				return err
			}
			asked = ""
		case <-interrupted:
			if !f.Owns {
				return nil
			}
			f.View.Printf("")
			f.View.Notef("Cancelling. Press Ctrl-C again to leave without waiting.")
			interrupted, cancelled = nil, make(chan error, 1)
			go func() { cancelled <- s.cancel(ctx) }()
		case err := <-cancelled:
			if err != nil {
				return err
			}
		case err := <-ended:
			return err
		}

		switch open := s.decision(); {
		case open == nil || open.id == decided || cancelled != nil:
			asked, lines = "", nil
			if f.View.IsScreen() {
				f.View.Refresh(s.doing(), time.Now())
			}
		case f.Person == nil:
			return nil
		case open.id != asked:
			if open.introduce != nil && open.id != introduced {
				introduced = open.id
				open.introduce()
			}
			asked, lines = open.id, f.Person.Ask(open.question)
		}
	}
}

// keepWatching watches again after a server has gone away, unless it stays away.
func keepWatching(ctx context.Context, s subject, batches chan<- func()) error {
	var awaySince time.Time
	return pauses.Do(ctx, func() error {
		err := s.watch(ctx, func(show func()) {
			awaySince = time.Time{}
			select {
			case batches <- show:
			case <-ctx.Done():
			}
		})
		if awaySince.IsZero() {
			awaySince = time.Now()
		}
		if !rpc.Transient(err) || time.Since(awaySince) > maxOutage {
			return retry.Stop(err)
		}
		return err
	})
}
