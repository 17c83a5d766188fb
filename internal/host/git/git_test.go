package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
)

func TestReason(t *testing.T) {
	for want, exit := range map[string]*ExitError{
		"bad object":                         {Stderr: []byte("hint: a\nWarning: b\n\nerror: bad object.\nfatal: so it failed\n")},
		"no room":                            {Stderr: []byte("lint passed\nfatal: no room\n"), hooksRan: true},
		"lint failed":                        {Stderr: []byte("lint failed\n"), hooksRan: true},
		"git was killed":                     {Code: -1},
		"git exited with 3 and said nothing": {Code: 3},
	} {
		if got := Reason(exit); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestQuoteGivesACategoryOnlyToGitsOwnFailure(t *testing.T) {
	full := &ExitError{Stderr: []byte("fatal: write error: No space left on device")}
	if got := apierr.FaultOf(Quote(full, apierr.PublishFailed, "failed")).GetCategory(); got != apierr.DiskFull {
		t.Errorf("a full disk is %v", got)
	}
	if err := Quote(context.Canceled, apierr.PublishFailed, "failed"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancellation became %v", err)
	}
}

func TestACallersVariablesCannotLeadToAnotherRepository(t *testing.T) {
	mine, other := testenv.Repo(t, "touch mine"), testenv.Repo(t, "touch other")
	env := testenv.Env().With("GIT_DIR="+other+"/.git", "GIT_INDEX_FILE="+other+"/.git/index", "GIT_LITERAL_PATHSPECS=1")
	if got, err := New(proc.Standalone(), env, mine).Text(t.Context(), "ls-files", ":(glob)*"); got != "mine" {
		t.Errorf("the files are %q, %v", got, err)
	}
}

func TestGitReadsBackAnySettingThatWasWritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "it's config")
	want := Setting{Key: `url.a "b".c\d.insteadOf`, Value: " one\n\"two\" \\ # three "}
	if err := WriteConfig(file, want); err != nil {
		t.Fatal(err)
	}
	g := New(proc.Standalone(), WithConfigFile(testenv.Env(), file), t.TempDir())
	if got, err := g.Text(t.Context(), "config", "--get", want.Key); got != want.Value {
		t.Errorf("the value is %q, %v", got, err)
	}
}

func TestOnlyTheHookThatFailedIsNamed(t *testing.T) {
	dir := testenv.Repo(t, "")
	for _, test := range []struct{ hooks, flag, want string }{
		{"hook pre-commit 0; hook commit-msg 1", "--allow-empty", "commit-msg"},
		{"hook commit-msg 0", "--quiet", ""},
	} {
		testenv.Sh(t, dir, `hook() { printf '#!/bin/sh\nexit %s' $2 >.git/hooks/$1; chmod +x .git/hooks/$1; }; `+test.hooks)
		hook, err := gitIn(dir).FindFailedHook(func(g Git) error { return g.Run(t.Context(), "commit", "-m", "m", test.flag) })
		if hook != test.want || err == nil {
			t.Errorf("after %q, the failed hook is %q, %v", test.hooks, hook, err)
		}
	}
}

func TestKeysAreCopiedAndOtherFiltersFoldersLinked(t *testing.T) {
	dir, gitDir := testenv.Repo(t, ""), t.TempDir()
	testenv.Sh(t, dir, `for name in git-crypt-production fat lfs; do git config filter.$name.smudge cat; done
		cd .git; mkdir -p git-crypt/keys fat lfs; echo key >git-crypt/keys/default`)
	for range 2 {
		if err := gitIn(dir).ShareFilterFolders(t.Context(), filepath.Join(dir, ".git"), gitDir); err != nil {
			t.Fatal(err)
		}
	}
	if got := testenv.Sh(t, gitDir, "ls -F; cat git-crypt/keys/default"); got != "fat@\ngit-crypt/\nkey" {
		t.Errorf("the worktree's git directory holds %q", got)
	}
	if mode := testenv.Must(os.Stat(filepath.Join(gitDir, "git-crypt")))(t).Mode().Perm(); mode != 0o700 {
		t.Errorf("the keys' folder has the mode %v", mode)
	}
}
