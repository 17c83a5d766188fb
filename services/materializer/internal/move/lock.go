package move

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/recoup/recoup/internal/base/failpoint"
	"github.com/recoup/recoup/internal/base/retry"
)

// An editor's `git status` holds the lock for a moment, and a commit for as long as its hooks run.
const lockPatience = 3 * time.Second

var lockPauses = retry.Pauses{First: 10 * time.Millisecond, Longest: 200 * time.Millisecond}

// LockedError means that somebody else has a checkout's index.
type LockedError struct {
	File string
}

func (e *LockedError) Error() string { return e.File + " exists" }

// lockText tells this move's lock from any other, also after a crash.
func (p *part) lockText() string { return "recoup move lock, version 1: " + p.ID + "\n" }

func (p *part) stagedLock() string { return p.inGitDir("recoup-move-" + p.ID + ".owner") }

func (p *part) lockIndex(ctx context.Context) error {
	defer failpoint.Around("move: lock the index")()
	if err := os.WriteFile(p.stagedLock(), []byte(p.lockText()), 0o666); err != nil {
		return err
	}
	deadline := time.Now().Add(lockPatience)
	return lockPauses.Do(ctx, func() error {
		// A link appears with its text or not at all, and fails if the name is taken.
		err := os.Link(p.stagedLock(), p.inGitDir("index.lock"))
		switch {
		case !errors.Is(err, fs.ErrExist):
			return retry.Stop(err)
		case time.Now().After(deadline):
			return retry.Stop(&LockedError{File: p.inGitDir("index.lock")})
		}
		return err
	})
}

func (p *part) holdsLock() bool {
	text, _ := os.ReadFile(p.inGitDir("index.lock")) // One that cannot be read is not this move's.
	return string(text) == p.lockText()
}

func (p *part) unlockIndex() error {
	defer failpoint.Around("move: unlock the index")()
	if p.holdsLock() {
		if err := os.Remove(p.inGitDir("index.lock")); err != nil {
			return err
		}
	}
	return os.RemoveAll(p.stagedLock())
}
