package patch

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

var token = "ghp_" + strings.Repeat("a1", 18)

func TestCapture(t *testing.T) {
	f := start(t)
	dir := testenv.Repo(t, `printf '*.log\nbuild/\n' >.gitignore; echo 'a+b or c' >f; echo `+token+` >key
		mkdir build; echo 1 >kept.log; echo 1 >build/kept; echo 1 >gone.log; git add -f .`)
	testenv.Sh(t, dir, `rm gone.log; echo 1 >old.log; echo 1 >build/old; echo private >>.git/info/exclude; ln -s /etc etc
		git init -q inner; echo '*.tmp' >inner/.gitignore`)
	for _, tc := range []struct{ name, fixer, want string }{
		{"nothing", "touch f; cp key k; mv k key; git commit -qam x; mkfifo pipe", ""},
		{"ignored", "touch new.log private build/new; echo 2 >old.log; rm build/old; mkdir -p d/build; touch d/build/x", ""},
		{"tracked is never ignored", "echo 2 >kept.log; echo 2 >build/kept; echo 2 >gone.log", "modified build/kept, added gone.log, modified kept.log"},
		{"ignored stays ignored", "rm .gitignore", "deleted .gitignore"},
		{"a wrecked .git", "rm -rf .git inner/.git; touch new.log private new", "added new"},
		{"a nested repository's own rules", "touch inner/a.tmp inner/a.log a.tmp", "added a.tmp, added inner/a.log"},
		{"a new repository", "git init -q new; touch new/f", "added new/f"},
		{"same size and time", "cp -p f ../was; echo 'a-b or c' >f; touch -r ../was f", "modified f"},
		{"formatting", `printf 'a + b\tor c\r\n\n' >f`, "modified f +space"},
		{"joined words", "echo 'a+b orc' >f", "modified f"},
		{"formatting and mode", "echo >>f; chmod 600 f", "modified f"},
		{"new secrets", "echo " + envSecret + " >>f; cp key copy", "added copy +secret, modified f +secret"},
		{"an old secret", "echo more >>key", "modified key"},
		{"a renamed secret", "mv key moved", "deleted key, added moved"},
		{"links", "ln -s f in; ln -s ../x up; ln -s /tmp abs; ln -s etc/hosts via", "added abs +link, added in, added up +link, added via +link"},
		{"a link replaced", "rm etc; mkdir etc; touch etc/f", "deleted etc, added etc/f"},
	} {
		p := f.fix(dir, tc.fixer)
		wantEqual(t, tc.name, summary(p), tc.want)
		wantEqual(t, tc.name+": has a diff", len(p.GetDiff()) > 0, tc.want != "")
	}
}

func TestCaptureOfALargeFile(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "seq 100000 >large")
	before := treetest.List(t, dir)
	wantEqual(t, "written again as it was", summary(f.fix(dir, "seq 100000 >large")), "")

	p := f.fix(dir, "cp -p large ../was; printf 9 1<>large; touch -r ../was large")
	wantEqual(t, "changed in place", summary(p), "modified large")
	treetest.Equal(t, "the live tree", treetest.List(t, dir), before)
	check(t, f.apply(p))
	wantEqual(t, "both ends", testenv.Sh(t, dir, "head -n 1 large; tail -n 1 large"), "9\n100000")
}

func TestCaptureFindsChangesAtEveryDepth(t *testing.T) {
	dir := plainDir(t, "mkdir -p a/b/c a/gone/d; echo 1 >a/b/c/f; echo 1 >a/gone/d/f")
	p := start(t).fix(dir, "echo 2 >a/b/c/f; rm -r a/gone; mkdir -p a/b/new/deep/node_modules; touch a/b/new/deep/f a/b/new/deep/node_modules/f")
	wantEqual(t, "changes", summary(p), "modified a/b/c/f, added a/b/new/deep/f, deleted a/gone/d/f")
}

func TestCaptureInAPlainDirectory(t *testing.T) {
	p := start(t).fix(plainDir(t, "echo '*.o' >.gitignore"), "mkdir -p a/__pycache__ node_modules; touch a/__pycache__/x node_modules/x a/x.o a/x.c")
	wantEqual(t, "changes", summary(p), "added a/x.c")
}

func TestCaptureIsKeptUnderItsID(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "echo 1 >f")
	first, same, other := f.fix(dir, "echo 2 >f"), f.fix(dir, "echo 2 >g; mv g f"), f.fix(dir, "echo 3 >f")
	wantEqual(t, "digest of the same change", same.GetDigest(), first.GetDigest())
	if other.GetDigest() == first.GetDigest() {
		t.Error("different changes have one digest")
	}
	f.restart()
	again, err := f.tryCapture(first.GetId())
	check(t, err)
	wantEqual(t, "digest of a repeat", again.GetDigest(), first.GetDigest())
}

func TestCaptureRefusals(t *testing.T) {
	f := start(t)
	_, err := f.tryCapture("p")
	wantRefusal(t, err, apierr.NotFound, "no scratch copy")

	dir := plainDir(t, "echo 1 >f; echo 1 >g")
	scratch := f.scratch(dir)
	testenv.Sh(t, scratch, "echo 2 >f; echo 2 >g; echo 2 >new")
	testenv.Sh(t, dir, "echo 3 >f; touch g; echo 3 >new")
	_, err = f.tryCapture("p")
	wantRefusal(t, err, apierr.Conflict, `"f", "new" changed`)

	sparseFile(t, filepath.Join(f.scratch(dir), "huge"), 1<<40)
	_, err = f.tryCapture("p")
	wantRefusal(t, err, apierr.TooLarge, "64 MiB")

	testenv.Sh(t, f.scratch(dir), "seq 10001 | xargs touch")
	_, err = f.tryCapture("p")
	wantRefusal(t, err, apierr.TooLarge, "10000 files")

	testenv.Sh(t, f.scratch(dir), "cd ..; rm -r project; ln -s '"+dir+"' project")
	_, err = f.tryCapture("p")
	wantRefusal(t, err, apierr.NotFound, "deleted or replaced")
}

func TestGitTakesTheDiff(t *testing.T) {
	f := start(t)
	dir := testenv.Repo(t, `seq 100 >old; printf '\0\1' >bin; echo 1 >run; ln -s old link; echo `+token+` >key; git config diff.noprefix true`)
	p := f.fix(dir, `mv old 'né w'; echo 101 >>'né w'; head -c 300000 /dev/urandom >>bin; chmod +x run; ln -sf run link; echo 2 >>key`)
	check(t, os.WriteFile(filepath.Join(dir, "..", "fix.patch"), f.read(p), 0o600))
	wantEqual(t, "renames", testenv.Sh(t, dir, "git apply ../fix.patch; grep -c '^rename from' ../fix.patch"), "1")
	treetest.Equal(t, "after git apply", treetest.List(t, dir, ".git"), treetest.List(t, filepath.Join(f.home, "patch/scratch/s/project"), ".git"))
	if len(p.GetDiff()) > 2000 || bytes.Contains(p.GetDiff(), []byte(token)) {
		t.Errorf("the diff for reading has a binary payload or a secret:\n%.2000s", p.GetDiff())
	}
}

func TestGitTakesALinkThatMovesAsideForADirectory(t *testing.T) {
	f := start(t)
	dir := plainDir(t, "ln -s target a")
	check(t, os.WriteFile(filepath.Join(dir, "..", "fix.patch"), f.read(f.fix(dir, "mv a b; mkdir a; echo 1 >a/f")), 0o600))
	wantEqual(t, "after git apply", testenv.Sh(t, dir, "git apply ../fix.patch; readlink b; cat a/f"), "target\n1")
}

func TestDiffForReading(t *testing.T) {
	f := start(t)
	const keyLine = "c2VjcmV0c2VjcmV0c2VjcmV0"
	dir := plainDir(t, `echo 1 >f; { echo '-----BEGIN PRIVATE'' KEY-----'; yes `+keyLine+` | head; echo '-----END PRIVATE'' KEY-----'; } >key`)
	diff := string(f.fix(dir, "chmod 666 f; mkdir logs; echo tail >>key; yes "+token+" | head -30000 >many; echo last >zoë; mkdir é; echo A=hidden >é/.env").GetDiff())
	if len(diff) > 256<<10 {
		t.Errorf("the diff has %d bytes", len(diff))
	}
	for text, want := range map[string]bool{
		`# mode of "f": 0644 to 0666`: true, `# new empty directory "logs"`: true, "+tail": true, "bytes left out": true, "+last": true, "+++ b/zoë": true,
		"hidden": false, keyLine: false, "ghp_": false, "a1a1a1a1": false,
	} {
		wantEqual(t, "holds "+text, strings.Contains(diff, text), want)
	}
}
