// Package plan is the answer that task.Next and run.Next give the driver: do a step,
// wait, or stop. It does no I/O.
package plan

import "time"

// Kind tells the three answers apart.
type Kind int

// The kinds of plan.
const (
	// Done means that the work has nothing left to do.
	Done Kind = iota
	// Wait means that nothing can be done until the record changes, or time passes.
	Wait
	// Do means that a step is due.
	Do
)

// Plan is what a record calls for now. A step is interrupted as soon as its record
// calls for a plan that is not equal to the step's own.
type Plan[S comparable] struct {
	Kind Kind
	// Step is set for the kind Do.
	Step S
}

// Step returns the plan to do a step.
func Step[S comparable](step S) Plan[S] { return Plan[S]{Kind: Do, Step: step} }

// StepAt returns the plan to wait until a time, and from then on to do a step.
func StepAt[S comparable](step S, due, now time.Time) Plan[S] {
	if now.Before(due) {
		return Plan[S]{Kind: Wait}
	}
	return Step(step)
}
