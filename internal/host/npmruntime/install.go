package npmruntime

import (
	"context"
	"errors"
	"time"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/ids"
)

const (
	// Real agents are 100 to 450 MB, and take minutes on a slow line.
	installTimeout = 15 * time.Minute
	progressEvery  = 15 * time.Second
)

// obtain returns a tree that is installed, and held against repair.
func (l *launch) obtain(ctx context.Context, t tree, after *failure) (*lockedInstall, error) {
	if after == nil {
		if held, err := t.hold(ctx, l.settings); held != nil || err != nil {
			return held, err
		}
	}
	defer l.reportProgress()()
	// Installs that run at once break the tree on npm 10.
	installing, err := t.lock(ctx, installLock, exclusive)
	if err != nil {
		return nil, err
	}
	defer installing.Close()

	// Whoever had the lock may have done the work, or the repair.
	held, err := t.hold(ctx, l.settings)
	if err != nil || held != nil && (after == nil || held.ID != after.install) {
		return held, err
	} else if held != nil {
		held.release()
	}
	if after != nil && remedies[after.cause].repair {
		if _, err := t.remove(ctx, l.Env); err != nil {
			return nil, err
		}
	} else if t.npmLockIsDead(ctx) {
		// npm 11 would wait a minute for it, and then fail.
		return nil, &failure{cause: damagedTree, output: []byte("an earlier install was cut short")}
	}
	t.finishRemovals(ctx)
	isNew := !t.exists()
	if err := l.install(ctx, t, after != nil); err != nil {
		// Its files may be cut short, in ways that nothing would notice later.
		if f, failed := errors.AsType[*failure](err); failed && f.cause == diskFull && isNew {
			_, _ = t.remove(ctx, l.Env)
		}
		return nil, err
	}
	if held, err = t.hold(ctx, l.settings); held == nil && err == nil {
		err = &failure{cause: damagedTree, output: []byte("the tree was removed as soon as it was installed")}
	}
	return held, err
}

func (l *launch) install(ctx context.Context, t tree, online bool) error {
	if !l.announced && (online || !t.exists()) {
		l.announced = true
		l.Report.Notef("Installing %s. The first time can take a few minutes.", l.Package)
	}
	args := []string{"--yes", "--prefer-offline"}
	if online {
		// The user's own prefer-offline would win over --prefer-online, and their
		// omit=optional would leave out the platform's package again.
		args = []string{"--yes", "--prefer-online", "--prefer-offline=false", "--include=optional"}
	}
	scripts := scriptPolicyFor(l.Package, l.settings, l.Env)
	if scripts.approve {
		// npm cannot match a version for a user who keeps URLs out of lock files, so
		// this gives only the name. As a variable it would reach, and break, an
		// `npm install` that the script itself runs.
		args = append(args, "--allow-scripts="+l.Package.Name)
	}
	args = append(args, "--workspaces=false", "--global=false", "--dry-run=false", "--bin-links=true",
		"--cache="+t.cache, "--package="+l.Package.String(), "-c", "exit 0")
	scriptRuns := !t.exists() && scripts.remedy == ""
	_, err := l.npx(ctx, l.Env.With(installingVariable+"="+t.dir), installTimeout, args...)
	if f, failed := errors.AsType[*failure](err); failed && f.cause == installFailed && t.checkRecords() != nil {
		f.cause = damagedTree // npm does not say which file it could not parse.
	}
	if err != nil {
		return err
	}
	// npx exits with 0 for a tree that has lost its bin.
	bin, err := t.findBin()
	if err == nil {
		err = atomicfile.Save(t.marker(l.settings), formatVersion, installation{ID: ids.New(), Bin: bin, ScriptRan: scriptRuns})
	}
	if _, typed := errors.AsType[*failure](err); err != nil && !typed {
		return diskFailure(err)
	}
	return err
}

func (l *launch) reportProgress() (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for began := time.Now(); ; {
			select {
			case <-time.After(progressEvery):
				l.Report.Notef("Still installing %s (%v).", l.Package, time.Since(began).Round(time.Second))
			case <-done:
				return
			}
		}
	}()
	return func() {
		close(done)
		<-stopped
	}
}
