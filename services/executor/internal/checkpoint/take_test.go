package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/tree"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

// describe writes changes as "main: modified a, added b, HEAD, index".
func describe(changes []*commonv1.WorktreeChanges) string {
	var worktrees []string
	for _, w := range changes {
		var items []string
		for _, c := range w.GetFiles() {
			items = append(items, fmt.Sprintf("%s %s", enum.Name(c.GetKind()), c.GetPath()))
		}
		if w.GetHeadMoved() {
			items = append(items, "HEAD")
		}
		if w.GetIndexChanged() {
			items = append(items, "index")
		}
		worktrees = append(worktrees, w.GetName()+": "+strings.Join(items, ", "))
	}
	return strings.Join(worktrees, "; ")
}

// blobsWith counts the blobs that hold some text.
func (f *fixture) blobsWith(text string) int {
	count := testenv.Sh(f.t, f.home, "for blob in store/blobs/v2/*; do gzip -dc <$blob | grep -c '"+text+"' || :; done 2>/dev/null | grep -cvx 0 || :")
	return testenv.Must(strconv.Atoi(count))(f.t)
}

func TestATurnHasACheckpointForEachNewState(t *testing.T) {
	f := start(t, project)
	f.turn("echo 1 >a", "git status >/dev/null # "+envSecret, "git add a", "git commit -qm one; rm b")
	f.turn("true")
	var lines []string
	for _, c := range f.list() {
		lines = append(lines, fmt.Sprintf("%s|%d|%s|%s|%s", c.GetId(), c.GetTurn(), enum.Name(c.GetCause()), c.GetDetail(), describe(c.GetChanges())))
	}
	wantEqual(t, "the list", strings.Join(lines, "\n"), strings.Join([]string{
		"1|1|before_turn||",
		"2|1|before_command|git status >/dev/null # " + redact.Mask + "|main: modified a",
		"3|1|before_command|git commit -qm one; rm b|main: index",
		"4|1|after_turn||main: deleted b, HEAD, index",
	}, "\n"))
}

func TestTheListIsPaged(t *testing.T) {
	f := start(t, project)
	f.turn("echo 1 >a", "echo 2 >a")
	req := &executorv1.ListCheckpointsRequest{WorkspaceId: task, PageSize: 2}
	first := testenv.Must(f.client.ListCheckpoints(t.Context(), req))(t)
	req.PageToken = first.GetNextPageToken()
	last := testenv.Must(f.client.ListCheckpoints(t.Context(), req))(t)
	wantEqual(t, "the first page", len(first.GetCheckpoints()), 2)
	wantEqual(t, "the last page", last.GetCheckpoints()[0].GetId()+last.GetNextPageToken(), "3")
	req.PageToken = "nonsense"
	_, err := f.client.ListCheckpoints(t.Context(), req)
	wantRefusal(t, err, apierr.InvalidArgument, "page_token")
}

func TestACheckpointWritesOnlyPrivateFilesInTheStore(t *testing.T) {
	f := start(t, project)
	f.sh("echo same text >c; cp c d; git add c; git commit -qm c; touch a; echo 1 >e; git add -N e; echo 2 >b; git add b")
	before := treetest.List(t, f.repo)
	f.take()
	treetest.Equal(t, "the user's repository", treetest.List(t, f.repo), before)
	wantEqual(t, "copies of one content", f.blobsWith("same text"), 1)
	wantEqual(t, "files that others may read", testenv.Sh(t, f.home, "find store -type f ! -perm 600"), "")
}

func TestLinkedSourcesArePassedOver(t *testing.T) {
	f := start(t, project)
	linked := testenv.Repo(t, "echo mine >f")
	f.layout.Sources = append(f.layout.Sources, &executorv1.SourceRoot{SourceId: "linked", Path: linked, Entry: linked})
	check(t, f.server.layouts.Adopt(task, f.layout))
	f.turn("echo 1 >a; echo edited >" + linked + "/f")
	f.rewind("")
	wantEqual(t, "the files", f.sh("cat a "+linked+"/f"), "base\nedited")

	f.layout.Sources = f.layout.GetSources()[1:]
	check(t, f.server.layouts.Adopt(task, f.layout))
	wantEqual(t, "with only a link", f.take(), "")
}

func TestAFixHasACheckpointBeforeIt(t *testing.T) {
	f := start(t, project)
	check(t, f.server.BeforeFix(t.Context(), testenv.Env(), f.repo))
	wantEqual(t, "after a fix elsewhere", f.ids(), "")
	check(t, f.server.BeforeFix(t.Context(), testenv.Env(), f.layout.GetDirectory()))
	wantEqual(t, "the cause", f.list()[0].GetCause(), commonv1.CheckpointCause_CHECKPOINT_CAUSE_BEFORE_FIX)
}

func TestATurnGoesOnWithoutACheckpointAndSaysSo(t *testing.T) {
	f := start(t, project)
	f.turn("echo 1 >a")
	index := f.sh("git rev-parse --git-path index")
	f.sh("mv " + index + " " + index + ".good; echo damage >" + index)
	f.turn("echo 2 >a; mv " + index + ".good " + index)
	f.wantNote("No checkpoint could be taken before this turn: git cannot read")
	f.wantNote("No checkpoint could be taken before a command")
	_, err := f.tryRewind(&executorv1.RewindRequest{})
	wantRefusal(t, err, apierr.NotFound, "before turn 2")
}

// manyFiles makes enough files for the first checkpoint to leave some for later, and for their stamps to be saved.
const manyFiles = "mkdir many; for n in $(seq 1100); do echo $n >many/$n; done; echo base >a; echo '*5 eol=crlf' >.gitattributes"

// awaitSettledStamps waits until all that has been written is older than a tick of the file system's clock.
func (f *fixture) awaitSettledStamps() {
	marker := filepath.Join(f.home, "marker")
	check(f.t, os.WriteFile(marker, nil, 0o600))
	info := testenv.Must(os.Stat(marker))(f.t)
	testenv.Eventually(f.t, "the stamps to settle", func() bool { return tree.StampOf(info).Settled(time.Now()) != tree.Stamp{} })
}

func TestTheFirstCheckpointIsRightThoughTheAgentStartsBeforeItIsRead(t *testing.T) {
	f := start(t, manyFiles)
	f.sh("echo set up >a; echo new >c; chmod 600 many/7; git status")
	want := picture(t, f.dir)
	f.awaitSettledStamps()

	req := request{env: testenv.Env()}
	req.settled = func() {
		if stored := f.sh("find " + f.home + "/store/blobs -type f | wc -l"); len(stored) > 2 {
			t.Errorf("the prompt waited for %s files", stored)
		}
		f.sh("rm many/1* c; echo agent | tee a many/7 many/55")
	}
	first := testenv.Must(f.server.takeIn(t.Context(), task, req))(t)
	f.rewind(first.id())
	wantPicture(t, "at the first checkpoint", f.dir, want)
}

func TestTheFirstCheckpointHasAnEditThatGitsClockIsTooCoarseFor(t *testing.T) {
	f := start(t, manyFiles)
	// With these settings git sees no change in a file of the same size and date, as it would not within one second.
	f.sh("git config core.trustCtime false; git config core.checkStat minimal; touch -d 2001-01-01 many/7; git status")
	f.sh("tr 7 x <many/7 >../edit; cat ../edit >many/7; touch -d 2001-01-01 many/7; git diff --quiet")
	want := picture(t, f.dir)
	f.awaitSettledStamps()

	req := request{env: testenv.Env(), settled: func() { f.sh("rm many/7") }}
	f.rewind(testenv.Must(f.server.takeIn(t.Context(), task, req))(t).id())
	wantPicture(t, "at the first checkpoint", f.dir, want)
}

func TestTheFirstCheckpointHasAFileThatItsFilterCannotBringBack(t *testing.T) {
	f := start(t, manyFiles)
	f.sh("git config filter.big.clean 'head -1'; echo 'a filter=big' >>.gitattributes; git commit -qam filter; echo fetched >>a")
	f.awaitSettledStamps()
	f.sh("git add a; git diff --quiet HEAD")
	want := picture(t, f.dir)

	req := request{env: testenv.Env(), settled: func() { f.sh("rm a") }}
	f.rewind(testenv.Must(f.server.takeIn(t.Context(), task, req))(t).id())
	wantPicture(t, "at the first checkpoint", f.dir, want)
}

func TestTheFirstCheckpointGoesOnFromASurveyUnlessThatIsOutOfDate(t *testing.T) {
	for change, isUsed := range map[string]bool{
		"true":                                 true,
		"echo staged >new; git add new":        false,
		"git commit -q --allow-empty -m moved": false,
		"echo edited >c; chmod 600 c":          true,
		"echo new >many/1-more":                false,
		"rm many/2":                            false,
		"mkdir many/1-empty":                   false,
		"ln -sfn b link":                       false,
	} {
		t.Run(change, func(t *testing.T) {
			f := start(t, manyFiles)
			f.sh("echo set up >a; echo new >c; ln -s a link; git status")
			f.awaitSettledStamps()
			survey := testenv.Must(f.server.Survey(t.Context(), testenv.Env(), f.dir))(t)
			f.sh(change)
			want := picture(t, f.dir)

			req := request{env: testenv.Env(), survey: survey, settled: func() { f.sh("rm -r many/1* c link; echo agent | tee a many/55") }}
			first := testenv.Must(f.server.takeIn(t.Context(), task, req))(t)
			wantEqual(t, "the survey was used", survey.scan.Unread() == 0, isUsed)
			f.rewind(first.id())
			wantPicture(t, "at the first checkpoint", f.dir, want)
		})
	}
}

func TestATurnAdoptsTheCheckpointThatBeganWithItsAgent(t *testing.T) {
	f := start(t, project)
	f.operate(func(_ context.Context, op *operation.Op) { f.server.Prepare(op, task, nil)() })
	testenv.Eventually(t, "the first checkpoint", func() bool { return f.ids() == "1" })
	f.turns = 4
	f.turn("echo 1 >a")
	wantEqual(t, "its turn", f.list()[0].GetTurn(), 5)
	wantEqual(t, "where a rewind leads", f.rewind("").GetCheckpoint().GetId(), "1")
}

func TestOnlyChangedFilesAreReadAndStoredAlsoAfterARestart(t *testing.T) {
	f := start(t, manyFiles)
	f.awaitSettledStamps()
	f.take()
	f.restart()
	before := f.storeSize()
	f.sh("echo edited >a")
	check(t, f.server.with(t.Context(), task, func(w *workspace) error {
		_, _, err := f.server.take(t.Context(), w, request{env: testenv.Env()})
		wantEqual(t, "files read", w.readSinceSave, 1)
		return err
	}))
	if grown := f.storeSize() - before; grown > 4<<10 {
		t.Errorf("one small edit took %d bytes", grown)
	}
}

func TestATurnThatThrowsWorkAwayIsReported(t *testing.T) {
	const edits = "echo work >>a; echo work >>b; echo new >c"
	const others = "git checkout -qb others; seq 9 | split -l1; echo theirs >>a; git rm -q b; ln -s a l; git add .; git commit -qm others; git checkout -q work; "
	const own = "echo own >o; git add o; git commit -qm own; "
	for name, c := range map[string]struct {
		before   string
		commands []string
		want     string
	}{
		"a reset":                {edits, []string{"echo more >d", "git reset -q --hard"}, "2 of 3, in 3"},
		"a reset of commits":     {edits + "; git add .; git commit -qm work", []string{"git reset -q --hard main"}, "3 of 3, in 2"},
		"a deletion":             {edits, []string{"rm a b c"}, "3 of 3, in 2"},
		"a clean after a merge":  {others + "git merge -q others; echo new >c", []string{"git clean -qf"}, "1 of 1, in 2"},
		"a reset after a rebase": {others + own + "git rebase -q others; echo work >>a", []string{"git reset -q --hard"}, "1 of 2, in 2"},
		"a rebase onto another":  {others + own + "git rebase -q others", []string{"git rebase -q --onto main others"}, ""},
		"a commit":               {edits, []string{"git add .; git commit -qm work"}, ""},
		"further edits":          {edits, []string{"echo other | tee a b c"}, ""},
		"a move":                 {edits, []string{"mkdir d; mv a b c d; echo more >>d/a; echo more >>d/b"}, ""},
		"a little":               {edits, []string{"rm c"}, ""},
		"its own work":           {"true", []string{edits, "git reset -q --hard"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, project)
			f.turn(c.before)
			f.turn(c.commands...)
			got := ""
			if d := f.discard; d != nil {
				got = fmt.Sprintf("%d of %d, in %s", d.GetFilesLost(), d.GetFilesBefore(), d.GetCheckpointId())
			}
			wantEqual(t, "the discard", got, c.want)
		})
	}
}

func TestTheFirstCheckpointReadsNoCommittedFileWhileTheAgentStarts(t *testing.T) {
	f := start(t, manyFiles)
	f.awaitSettledStamps()
	var started func()
	f.operate(func(_ context.Context, op *operation.Op) { started = f.server.Prepare(op, task, nil) })
	p := f.server.prepared[task]
	<-p.settled
	select {
	case <-p.done:
		t.Fatal("it did not wait for the agent")
	case <-time.After(headStart):
	}
	started()
	testenv.Eventually(t, "the first checkpoint", func() bool { return f.ids() == "1" })
}
