package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/testenv"
)

func gitIn(dir string) Git { return New(proc.Standalone(), testenv.Env(), dir) }

func TestCaptureTakesAllTheWorkAndOnlyReadsTheRepository(t *testing.T) {
	const base = "mkdir in out; echo 1 >in/f; echo 1 >out/f; echo '*.log' >.gitignore"
	for name, test := range map[string]struct{ script, want string }{
		"nothing":               {"true", ""},
		"edits":                 {"echo 2 >in/f; rm out/f; echo 1 >new; echo 1 >a.log", "M\tin/f\nA\tnew\nD\tout/f"},
		"a forced file":         {"echo 1 >a.log; git add -f a.log", "A\ta.log"},
		"a sparse checkout":     {"git sparse-checkout set in; mkdir far; echo 1 >far/f", "A\tfar/f"},
		"a split index":         {"git config core.splitIndex true; echo 1 >new", "A\tnew"},
		"a nested repository":   {"git init -q nested; git -C nested commit -q --allow-empty -m m", ""},
		"an excluded path":      {"echo 1 >excluded", ""},
		"an excluded folder":    {"mkdir -p own/a; echo 1 >own/a/f; git init -q own/b; echo 1 >owner", "A\towner"},
		"only a deletion":       {"rm out/f", "D\tout/f"},
		"a file for a folder":   {"rm -r out; echo 1 >out", "A\tout\nD\tout/f"},
		"a folder for a file":   {"rm in/f; mkdir in/f; echo 1 >in/f/g", "D\tin/f\nA\tin/f/g"},
		"a link for a folder":   {"rm -r out; ln -s in out", "A\tout\nD\tout/f"},
		"a name like a pattern": {"echo 1 >':!x'; echo 1 >'ex*'; echo 1 >excluded", "A\t:!x\nA\tex*"},
		"many new files":        {"touch excluded $(seq 10 30)", testenv.Sh(t, ".", `printf 'A\t%s\n' $(seq 10 30)`)},
		"a conflict": {
			"git switch -qc side; echo 2 >in/f; git rm -q out/f; git commit -qam side; git switch -q -\n" +
				"echo 3 >in/f; echo 3 >out/f; git commit -qam main; git merge -q side >/dev/null || true",
			"M\tin/f",
		},
		"a hook": {
			`printf '#!/bin/sh\ntouch .git/ran' >.git/hooks/post-index-change; chmod +x .git/hooks/*; echo 1 >new`,
			"A\tnew",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testenv.Repo(t, base)
			const fingerprint = "find .git -type f | sort | xargs cksum"
			before := testenv.Sh(t, dir, test.script+"\n"+fingerprint)
			for _, forDiff := range []bool{false, true} {
				g, _, err := gitIn(dir).Capture(t.Context(), t.TempDir(), CaptureOptions{Excluded: []string{"excluded", "own/"}, ForDiff: forDiff})
				if err != nil {
					t.Fatal(err)
				}
				args := []string{"diff", "--name-status", "--no-renames", "HEAD"}
				if !forDiff {
					args = append(args, testenv.Must(g.Text(t.Context(), "write-tree"))(t))
				}
				if got := testenv.Must(g.Text(t.Context(), args...))(t); got != test.want {
					t.Errorf("with ForDiff %v, the changes are %q, want %q", forDiff, got, test.want)
				}
			}
			if after := testenv.Sh(t, dir, fingerprint); after != before {
				t.Errorf("the repository was written to:\n%s\nwas:\n%s", after, before)
			}
		})
	}
}

func TestCaptureInADirectoryWithAnOddName(t *testing.T) {
	for _, name := range []string{"a:b", `"a\b"`, "a\nb", "a:\u00a0b"} {
		repo := testenv.Repo(t, "echo 1 >f")
		dir := filepath.Join(filepath.Dir(repo), name)
		if err := os.Rename(repo, dir); err != nil {
			t.Fatal(err)
		}
		testenv.Sh(t, dir, "echo 1 >new; git init -q nested")
		g, skipped, err := gitIn(dir).Capture(t.Context(), t.TempDir(), CaptureOptions{})
		if err != nil {
			t.Fatalf("%q: %v", name, err)
		}
		got, err := g.Text(t.Context(), "diff", "--cached", "--name-only", "HEAD")
		if got != "new" || !slices.Equal(skipped.Repositories, []string{"nested"}) {
			t.Errorf("%q: captured %q and skipped %v, %v", name, got, skipped, err)
		}
	}
}

func TestCaptureWithoutACheckoutOrAnIndex(t *testing.T) {
	plain, noIndex := testenv.Dir(t), testenv.Repo(t, "echo 1 >f")
	testenv.Sh(t, noIndex, "rm .git/index")
	for _, test := range []struct {
		dir     string
		forDiff bool
		want    error
	}{
		{plain, true, ErrNoCheckout},
		{filepath.Join(plain, "gone"), true, ErrNoCheckout},
		{noIndex, true, nil},
		{noIndex, false, fs.ErrNotExist},
	} {
		g := gitIn(test.dir).With("GIT_CEILING_DIRECTORIES=" + filepath.Dir(plain))
		if _, _, err := g.Capture(t.Context(), t.TempDir(), CaptureOptions{ForDiff: test.forDiff}); !errors.Is(err, test.want) {
			t.Errorf("%s with ForDiff %v gave %v, want %v", test.dir, test.forDiff, err, test.want)
		}
	}
}
