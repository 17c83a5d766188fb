package merge

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/host/operation/operationtest"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/testenv"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
	"github.com/recoup/recoup/services/materializer/internal/move"
	"github.com/recoup/recoup/services/materializer/internal/repository"
	"github.com/recoup/recoup/services/materializer/internal/taskroot"
)

// fixture is a repository with a task on its main branch.
type fixture struct {
	t         *testing.T
	merger    Merger
	source    *pb.Source
	repo, dir string
}

func start(t *testing.T, script string) *fixture {
	if usage, _ := exec.Command(testenv.Need(t, "git"), "merge-tree", "-h").CombinedOutput(); !strings.Contains(string(usage), "--write-tree") {
		testenv.Missing(t, "git 2.38")
	}
	home, procs := testenv.Dir(t), proc.Standalone()
	g, repos := git.New(procs, testenv.Env(), ""), repository.Store{Dir: home}
	f := &fixture{t: t, repo: testenv.Repo(t, script), merger: Merger{
		Git:   g,
		Repos: repos,
		Roots: taskroot.New(filepath.Join(home, "tasks"), repos, procs),
		Mover: testenv.Must(move.Open(t.Context(), filepath.Join(home, "moves"), g))(t),
	}}
	testenv.Must(f.run(func(ctx context.Context, m Merger) error {
		made, err := m.Roots.Materialize(ctx, m.Op, &pb.MaterializeRequest{Owner: &pb.Owner{TaskId: "task"}, Sources: []*pb.Source{{Id: "app", Repository: f.repo, Base: sources.Head}}})
		if err == nil {
			f.source = made.GetSources()[0]
		}
		return err
	}))(t)
	f.dir = f.source.GetCheckout().GetPath()
	return f
}

func (f *fixture) run(work func(context.Context, Merger) error) (shown string, _ error) {
	return operationtest.Run(f.t, testenv.Env(), func(ctx context.Context, op *operation.Op) error {
		m := f.merger
		m.Op = op
		return work(ctx, m)
	})
}

// sync applies the plan unless it has conflicts.
func (f *fixture) sync(req *pb.PlanSyncRequest) (plan *pb.SyncPlan, shown string, err error) {
	shown, err = f.run(func(ctx context.Context, m Merger) error {
		found, err := m.FindBase(ctx, &pb.FindBaseRequest{Source: f.source})
		if err != nil {
			return err
		}
		req.Source, req.Base, req.Title = f.source, found.GetBase(), "The title"
		if plan, err = m.Plan(ctx, req); err != nil || plan.GetAfter() == nil {
			return err
		}
		synced, err := m.Apply(ctx, []*pb.Source{f.source}, []*pb.SyncPlan{plan})
		if err == nil {
			f.source = synced.GetSources()[0]
		}
		return err
	})
	return plan, shown, err
}

// resolve syncs once more, with what a script makes of a plan's conflicts.
func (f *fixture) resolve(plan *pb.SyncPlan, method pb.SyncMethod, script string) (shown string) {
	copied := testenv.Dir(f.t)
	testenv.Sh(f.t, f.repo, "git archive "+plan.GetConflictCommit()+" | tar -xC "+copied)
	testenv.Sh(f.t, copied, script)
	resolution := &pb.Resolution{ConflictCommit: plan.GetConflictCommit(), Directory: copied}
	for _, conflict := range plan.GetConflicts() {
		resolution.Paths = append(resolution.Paths, conflict.GetPath())
	}
	plan, shown, err := f.sync(&pb.PlanSyncRequest{Method: method, Resolution: resolution})
	if err != nil || plan.GetAfter() == nil {
		f.t.Fatalf("with the resolution: %v, %v", plan, err)
	}
	return shown
}

// everything leaves out only what differs between two rebases of the same commits: their ids.
const everything = `git log --format='%T %s %an %at' main..; git ls-files --stage; git status --porcelain -uall
	find . -name .git -prune -o ! -type d -printf '%p %y %m %l\n' | sort; find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r tail -vn +1`

func randomEdit(r *rand.Rand) string {
	file := []string{"a", "b", "c", "d/e", "d/f", "g h"}[r.IntN(6)]
	fresh := fmt.Sprint("new", r.IntN(4))
	edits := []string{
		fmt.Sprintf(`sed -i "%ds/.*/%d/" "$f"`, 1+4*r.IntN(5), r.IntN(3)),
		fmt.Sprintf(`sed -i "%ds/.*/%d/" "$f"`, 1+4*r.IntN(5), r.IntN(3)),
		`echo 1 >` + fresh,
		`rm "$f"`,
		`chmod +x "$f"`,
		`mv "$f" moved-` + fresh,
		`rm "$f" && mkdir "$f" && echo 1 >"$f/inside"`,
		`ln -sfn a link-` + fresh,
	}
	return fmt.Sprintf("f=%q; if test -f \"$f\"; then %s; fi\n", file, edits[r.IntN(len(edits))])
}

func randomCommits(r *rand.Rand, count int, name string) (script string) {
	for i := range count {
		script += randomEdit(r) + fmt.Sprintf("git add -A; git diff --cached --quiet || git commit -qm '%s %d'\n", name, i)
	}
	return script
}

// TestASyncDoesWhatGitWould compares a sync with a stash, a rebase and a pop, on random work.
func TestASyncDoesWhatGitWould(t *testing.T) {
	compared, conflicted := 0, 0
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			f := start(t, `mkdir d; for f in a b c d/e d/f "g h"; do seq -f "$f %g" 20 >"$f"; done`)
			testenv.Sh(t, f.dir, randomCommits(r, r.IntN(3), "mine")+randomEdit(r)+"git add -A\n"+randomEdit(r))
			testenv.Sh(t, f.repo, randomCommits(r, 1+r.IntN(2), "theirs"))
			before, twin := testenv.Sh(t, f.dir, everything), testenv.Dir(t)
			want := testenv.Sh(t, f.dir, "index=$(git write-tree); head=$(git rev-parse HEAD); cp -a . "+twin+"; cd "+twin+"; rm .git; cp -a "+f.repo+`/.git .
				git update-ref --no-deref HEAD $head; git read-tree $index
				if (git stash -u && git rebase main && { test -z "$(git stash list)" || git stash pop --index; }) >/dev/null 2>&1; then `+everything+"; fi")

			plan, _, err := f.sync(new(pb.PlanSyncRequest))
			// A stash cannot see that an untracked file is a rename, and so misses its conflicts.
			if strings.Contains(fmt.Sprint(plan.GetConflicts()), "rename") {
				want = ""
			}
			switch got := testenv.Sh(t, f.dir, everything); {
			case err != nil:
				t.Fatal(err)
			case plan.GetAfter() == nil && (want != "" || got != before):
				t.Errorf("with the conflicts %v, the worktree went from\n%s\nto\n%s\nand git makes\n%s", plan.GetConflicts(), before, got, want)
			case plan.GetAfter() == nil:
				conflicted++
			case want != "" && got != want:
				t.Errorf("from\n%s\nit made\n%s\nand git makes\n%s", before, got, want)
			case want != "":
				compared++
			}
		})
	}
	if compared < 10 || conflicted < 2 {
		t.Errorf("only %d syncs were compared, and %d had conflicts", compared, conflicted)
	}
}

func TestAResolutionKeepsCommitsAndUncommittedWorkApart(t *testing.T) {
	const both = "sed -i '/^<<<<<<</,/^>>>>>>>/c both' f"
	for name, c := range map[string]struct {
		method          pb.SyncMethod
		uncommitted     string
		log, diff, note string
	}{
		"a rebase":              {log: "later\nfirst"},
		"a merge":               {method: byMerge, log: "Merge branch 'main' into recoup/task-task\nlater\nfirst"},
		"a squash":              {method: bySquash, log: "The title"},
		"an edit elsewhere":     {uncommitted: "sed -i 20s/.*/open/ f", log: "later\nfirst", diff: "+open"},
		"an edit in the middle": {uncommitted: "sed -i 1s/.*/open/ f", log: "later\nfirst", note: "committed with its resolution"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, "seq 20 >f")
			testenv.Sh(t, f.dir, "sed -i 1s/.*/mine/ f; git commit -qam first; sed -i '10a added' f; touch g; git add g; git commit -qam later; "+c.uncommitted)
			testenv.Sh(t, f.repo, "sed -i 1s/.*/theirs/ f; git commit -qam theirs")
			plan, _, err := f.sync(&pb.PlanSyncRequest{Method: c.method})
			if err != nil || len(plan.GetConflicts()) != 1 || !plan.GetConflicts()[0].GetHasMarkers() || !strings.Contains(plan.GetBaseLog(), "theirs") {
				t.Fatalf("the plan is %v, %v", plan, err)
			}
			shown := f.resolve(plan, c.method, both)
			wantOutput(t, f.dir, "git log --topo-order --format=%s main..", c.log)
			wantOutput(t, f.dir, "git show HEAD:f | grep -c -e both -e added", "2")
			wantOutput(t, f.dir, "git diff HEAD | grep '^+[a-z]' || true", c.diff)
			if !strings.Contains(shown, c.note) {
				t.Errorf("it said %q", shown)
			}
		})
	}
}

func TestWhatABaseHasDroppedStaysOutOfItsHistory(t *testing.T) {
	const (
		pushed = "git update-ref refs/remotes/origin/task HEAD"
		merged = "git merge -q --no-ff $(git commit-tree -p HEAD -m side HEAD^{tree})"
	)
	for name, c := range map[string]struct {
		script     string
		forLanding bool
		isKept     bool
	}{
		"a landing of a pushed branch": {script: pushed, forLanding: true},
		"a landing of a merge":         {script: merged, forLanding: true},
		"a sync of a merge":            {script: merged},
		"a sync of a pushed branch":    {script: pushed, isKept: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, "echo 1 | tee f secret")
			testenv.Sh(t, f.dir, "echo 1 >mine; git add mine; git commit -qm mine; "+c.script)
			testenv.Sh(t, f.repo, "git rm -q secret; git commit -q --amend -m amended")
			_, shown, err := f.sync(&pb.PlanSyncRequest{ForLanding: c.forLanding})
			if err != nil {
				t.Fatal(err)
			}
			wantOutput(t, f.dir, "git ls-files", "f\nmine")
			history := testenv.Sh(t, f.dir, "git log --full-history --oneline -- secret")
			if (history != "") != c.isKept || strings.Contains(shown, "--squash") != c.isKept {
				t.Errorf("it said %q, and the file's history is %q", shown, history)
			}
		})
	}
}

func TestATaskKeepsItsOwnWorkThatTheBaseHasDropped(t *testing.T) {
	for name, c := range map[string]struct {
		rewrite, wantFiles string
		method             pb.SyncMethod
	}{
		"a rebase":               {rewrite: "git reset -q --hard HEAD~2", wantFiles: "f\nmine"},
		"a merge":                {rewrite: "git reset -q --hard HEAD~2", wantFiles: "f\nmine", method: byMerge},
		"a base that renamed it": {rewrite: "git rebase -q --root --reset-author-date; echo 2 >mine; git commit -qam more", wantFiles: "f\nmine\ntheirs"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, "echo 1 >f")
			testenv.Sh(t, f.dir, "echo 1 >mine; git add mine; git commit -qm mine --date 2020-01-01T00:00:00")
			testenv.Sh(t, f.repo, "git merge -q --ff-only "+f.source.GetCheckout().GetBranch()+"; echo 1 >theirs; git add theirs; git commit -qm theirs")
			if _, _, err := f.sync(new(pb.PlanSyncRequest)); err != nil {
				t.Fatal(err)
			}
			testenv.Sh(t, f.repo, c.rewrite)
			if plan, _, err := f.sync(&pb.PlanSyncRequest{Method: c.method}); err != nil || plan.GetAfter() == nil {
				t.Fatalf("the second sync: %v, %v", plan, err)
			}
			wantOutput(t, f.dir, "git ls-files", c.wantFiles)
		})
	}
}

func TestASyncGoesThroughFiltersAndFollowsSubmodules(t *testing.T) {
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	library := testenv.Repo(t, "echo 1 >version")
	f := start(t, `git config filter.cipher.clean 'tr a-z n-za-m'; git config filter.cipher.smudge 'tr a-z n-za-m'
		printf 'vault filter=cipher\n*.txt text eol=crlf\n' >.gitattributes; echo old >vault; git submodule -q add `+library+" library")
	testenv.Sh(t, library, "echo 2 >version; git commit -qam second")
	testenv.Sh(t, f.repo, `echo new >vault; echo line >a.txt; git -C library pull -q; git add -A; git commit -qm theirs`)
	if _, _, err := f.sync(new(pb.PlanSyncRequest)); err != nil {
		t.Fatal(err)
	}
	wantOutput(t, f.dir, "cat vault library/version; wc -c <a.txt; git status --porcelain", "new\n2\n6")
}

func TestAnAdvanceRefusesWhatGitIsAmid(t *testing.T) {
	for name, c := range map[string]struct{ script, refusal string }{
		"a bisect":    {"git bisect start", "half done"},
		"a rebase":    {"GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", "is being rebased"},
		"a moved tip": {"git commit -q --allow-empty -m moved", "has moved"},
		"a hook":      {`printf '#!/bin/sh\nexit 1' >.git/hooks/reference-transaction; chmod +x .git/hooks/*`, "git refused the landing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, "echo 1 >f")
			to := testenv.Sh(t, f.dir, "echo 2 >f; git commit -qam mine; git rev-parse HEAD")
			testenv.Sh(t, f.repo, c.script)
			advance := &pb.Advance{Repository: f.repo, Branch: "main", FromCommit: f.source.GetCheckout().GetBaseCommit(), ToCommit: to}
			_, err := f.run(func(ctx context.Context, m Merger) error { return m.Advance(ctx, []*pb.Advance{advance}) })
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v", err)
			}
			wantOutput(t, f.repo, "git show main:f; cat f; ls -A; find .git -name index.lock", "1\n1\n.git\nf")
		})
	}
}

func wantOutput(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := testenv.Sh(t, dir, script); got != want {
		t.Errorf("%s gives\n%s\nwant\n%s", script, got, want)
	}
}
