// Package npmruntime starts agents that come as npm packages, and heals the npx
// cache when that is what stands in the way. It lets npx fill its own cache, so
// the user's registry, credentials and policy apply, and then runs the package's
// bin directly: a child of npx would inherit its flags, and outlive a signal
// sent to it.
package npmruntime

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Runtimes installs packages with the npx that a caller's PATH finds. Any number
// of processes may share its directory.
type Runtimes struct {
	dir   string
	procs *proc.Supervisor
}

// New returns the runtimes of a state directory.
func New(home string, procs *proc.Supervisor) *Runtimes {
	return &Runtimes{dir: filepath.Join(home, "npm"), procs: procs}
}

// Reporter tells the user what is going on.
type Reporter interface {
	Notef(format string, args ...any)
	Healf(kind commonv1.HealKind, format string, args ...any)
}

// Request asks for a package's program to be started.
type Request struct {
	Package agents.Package
	// Env is the agent's, and so also npm's.
	Env    environ.Env
	Report Reporter
	// Prepared may be nil.
	Prepared *Preparation
	// Run starts the program, and returns once it has a session. If it fails, the
	// process must be gone. A failure that may be the tree's is a *Crash.
	Run func(Program) error
}

// Program is an installed package's bin.
type Program struct {
	Path string
	// Env is the request's, with the bins of the package's dependencies on PATH.
	Env environ.Env
	// LastTry is set when a crash will not be healed.
	LastTry bool

	tree tree
	// scriptOwed is set if the package's install script may run, and may not have.
	scriptOwed bool
}

func (t tree) program(bin string, env environ.Env) Program {
	path := t.binDir() + string(filepath.ListSeparator) + env.Get("PATH")
	return Program{Path: filepath.Join(t.binDir(), bin), Env: env.With("PATH=" + path), tree: t}
}

// Damaged reports whether a start that failed with this output did so for a
// fault in the tree. Agents have no common way to say that their platform's
// package is missing, so the tree is looked at as well.
func (p Program) Damaged(output []byte) bool {
	if p.tree.checkRecords() != nil || p.scriptOwed && p.tree.mayNeedScript() {
		return true
	}
	if known, loss := p.tree.checkInventory(); known {
		return loss != nil || hasBrokenFile(output, p.tree.dir)
	}
	return failedToLoad(output, p.tree.dir) || p.tree.inspect() != nil
}

// Crash is a program that failed before it had a session.
type Crash struct {
	// Output is what it printed and answered.
	Output []byte
	// Err is what to report, if the crash does not heal.
	Err error
}

func (c *Crash) Error() string { return c.Err.Error() }

// A remedy is what is done before the one retry, which is made online.
type remedy struct {
	kind commonv1.HealKind
	// repair removes the tree first.
	repair bool
	// healed says what was wrong, given the package.
	healed string
}

var remedies = map[cause]remedy{
	versionMissing:  {commonv1.HealKind_HEAL_KIND_STALE_METADATA, true, "npm's cached list of versions was too old for %s, so it was installed online"},
	damagedTree:     {commonv1.HealKind_HEAL_KIND_DAMAGED_TREE, true, "the installed copy of %s was damaged, so it was installed afresh"},
	corruptDownload: {commonv1.HealKind_HEAL_KIND_CORRUPT_DOWNLOAD, false, "npm's copy of a download for %s was corrupt, so it was fetched again"},
	network:         {commonv1.HealKind_HEAL_KIND_NETWORK, false, "the registry did not answer for %s at first, and did on a second try"},
}

// launch is one Start.
type launch struct {
	*Runtimes
	Request
	settings  settings
	announced bool
}

// Start installs a package if need be and runs it, with one retry for a fault
// that heals. The tree is safe from repair until release is called.
func (r *Runtimes) Start(ctx context.Context, req Request) (release func(), err error) {
	l := &launch{Runtimes: r, Request: req}
	prepared := req.Prepared.await(ctx, req.Report)
	if l.settings, err = r.currentSettings(ctx, req.Env); err != nil {
		return nil, asFault(err, req.Package, 1)
	}
	shared := treeIn(l.settings.Cache, req.Package)
	if err = prepared; err == nil {
		release, err = l.attempt(ctx, shared, nil)
	}
	l.announced = l.announced || req.Prepared != nil
	first, failed := errors.AsType[*failure](err)
	if !failed || remedies[first.cause] == (remedy{}) {
		return release, asFault(err, req.Package, 1)
	}
	if first.cause == network {
		// Launches that failed together must not come back together.
		select {
		case <-time.After(500*time.Millisecond + rand.N(time.Second)):
		case <-ctx.Done():
		}
	}

	remedy, aside := remedies[first.cause], ""
	release, err = l.attempt(ctx, shared, first)
	if apierr.Is(err, apierr.TreeInUse) || apierr.Is(err, apierr.UnsafeCache) {
		aside = " into a private cache; npm's own was left alone, because " + reasonOf(err)
		release, err = l.attempt(ctx, r.privateTree(req.Package), first)
	}
	// If it is npm that fails now, why the agent did must not be lost.
	if second, ok := errors.AsType[*failure](err); ok && second.crash == nil && first.crash != nil {
		second.output = fmt.Appendf(second.output, "\nBefore that, the agent failed with:\n%s", clip.Tail(first.crash.Output, 2<<10))
	}
	if err != nil {
		return nil, asFault(err, req.Package, 2)
	}
	req.Report.Healf(remedy.kind, remedy.healed+"%s.", req.Package, aside)
	return release, nil
}

// attempt installs and runs once. after is the failure that it follows, if any.
func (l *launch) attempt(ctx context.Context, t tree, after *failure) (release func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	held, err := l.obtain(ctx, t, after)
	if err != nil {
		return nil, err
	}
	scripts := scriptPolicyFor(l.Package, l.settings, l.Env)
	if scripts.remedy != "" && t.isStub(held.Bin) {
		// Installing it afresh would make the same stub.
		held.release()
		return nil, &failure{cause: policy, scriptRemedy: scripts.remedy}
	}
	program := t.program(held.Bin, l.Env)
	program.LastTry = after != nil
	program.scriptOwed = scripts.remedy == "" && !held.ScriptRan
	if err = l.Run(program); err == nil {
		t.takeInventory()
		go l.collect(context.WithoutCancel(ctx), time.Now())
		return held.release, nil
	}
	defer held.release()
	crash, crashed := errors.AsType[*Crash](err)
	if !crashed || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	f := &failure{cause: agentCrash, crash: crash, install: held.ID}
	if t.mayNeedScript() {
		f.scriptRemedy = scripts.remedy
	}
	// A fresh tree that looks incomplete may be all that this platform gets.
	if program.Damaged(crash.Output) && (after == nil || failedToLoad(crash.Output, t.dir)) {
		f.cause = damagedTree
	}
	return nil, f
}
