package npmruntime

import (
	"context"
	"errors"
	"sync"

	"github.com/recoup/recoup/internal/base/environ"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Preparation is a first attempt that is made ahead, while a workspace is checked out.
type Preparation struct {
	done chan struct{}
	// failure is what the install met, if anything.
	failure *failure
	// tree and bin say where the program is. The latter is empty unless it is installed.
	tree tree
	bin  string

	mu     sync.Mutex
	report Reporter
	held   []func(Reporter)
}

// NewPreparation returns one that Prepare must be called with.
func NewPreparation() *Preparation { return &Preparation{done: make(chan struct{})} }

// Prepare installs the request's package, and runs nothing.
func (r *Runtimes) Prepare(ctx context.Context, req Request, p *Preparation) {
	defer close(p.done)
	req.Report = p
	l := &launch{Runtimes: r, Request: req}
	var err error
	if l.settings, err = r.currentSettings(ctx, req.Env); err != nil {
		return // Start meets the same, and reports it.
	}
	p.tree = treeIn(l.settings.Cache, req.Package)
	held, err := l.obtain(ctx, p.tree, nil)
	if p.failure, _ = errors.AsType[*failure](err); err == nil {
		p.bin = held.Bin
		held.release()
	}
}

// Program waits for the install, and returns the program that Start would run with these variables.
func (p *Preparation) Program(ctx context.Context, env environ.Env) (_ Program, isInstalled bool) {
	if p == nil {
		return Program{}, false
	}
	select {
	case <-p.done:
		return p.tree.program(p.bin, env), p.bin != ""
	case <-ctx.Done():
		return Program{}, false
	}
}

// Notef keeps a note until somebody waits for the install.
func (p *Preparation) Notef(format string, args ...any) {
	p.announce(func(r Reporter) { r.Notef(format, args...) })
}

// Healf is as Notef.
func (p *Preparation) Healf(kind commonv1.HealKind, format string, args ...any) {
	p.announce(func(r Reporter) { r.Healf(kind, format, args...) })
}

func (p *Preparation) announce(say func(Reporter)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.report == nil {
		p.held = append(p.held, say)
	} else {
		say(p.report)
	}
}

// await returns the attempt's failure, or nil if there was none or no attempt.
func (p *Preparation) await(ctx context.Context, report Reporter) error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	for _, say := range p.held {
		say(report)
	}
	p.report, p.held = report, nil
	p.mu.Unlock()
	select {
	case <-p.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.failure == nil {
		return nil
	}
	return p.failure
}
