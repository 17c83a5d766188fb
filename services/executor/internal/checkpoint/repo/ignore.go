package repo

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"sync"
)

// IgnoreRules asks git which paths are ignored. One process answers all the questions,
// and it starts only with the first.
type IgnoreRules struct {
	repo Repo

	mu        sync.Mutex
	questions *os.File
	answers   *bufio.Reader
	stop      func()
}

// IgnoreRules returns the worktree's rules, which the caller must close.
func (r Repo) IgnoreRules() *IgnoreRules { return &IgnoreRules{repo: r} }

func (r *IgnoreRules) start(ctx context.Context) error {
	stdin, questions, err := os.Pipe()
	if err != nil {
		return err
	}
	answers, stdout := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		err := r.repo.git.With("GIT_FLUSH=1").Pipe(ctx, stdin, stdout, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
		stdin.Close()
		stdout.CloseWithError(cmp.Or(err, io.ErrUnexpectedEOF))
	})
	r.questions, r.answers = questions, bufio.NewReader(answers)
	r.stop = func() {
		questions.Close()
		answers.Close()
		running.Wait()
	}
	return nil
}

// Ignores reports, for each path, whether it would be ignored if it were not tracked.
func (r *IgnoreRules) Ignores(ctx context.Context, paths []string) ([]bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop == nil {
		if err := r.start(ctx); err != nil {
			return nil, err
		}
	}
	// Git answers while it is still being asked, and would block if nobody read.
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		// Git would take a leading colon for magic. If the write fails, so does the read.
		_, _ = r.questions.WriteString("./" + strings.Join(paths, "\x00./") + "\x00")
	})
	ignored := make([]bool, len(paths))
	for i := range paths {
		// An answer is the rule's file, line and pattern, and then the path.
		var answer [4]string
		for k := range answer {
			field, err := r.answers.ReadString(0)
			if err != nil {
				return nil, err
			}
			answer[k] = field
		}
		pattern := answer[2]
		ignored[i] = pattern != "\x00" && pattern[0] != '!'
	}
	return ignored, nil
}

// Close ends the process, if there is one.
func (r *IgnoreRules) Close() {
	if r.stop != nil {
		r.stop()
	}
}
