package checkpoint

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/tree/treetest"
)

var (
	names    = []string{"a", "b", "d", "d/x", "d/e/y", "sp ace", "new\nline", ":(colon)*", "caf\xe9", "-dash", "crlf.txt"}
	contents = []string{"", "one\n", "two\n", "dos\r\nline\r\n", "\x00\xff"}
)

// Each step is a script in which $1 and $2 are paths, and $3 is some content. One that fails is a step too.
var steps = []string{
	`room "$1"; cp "$3" "$1"`,
	`room "$1"; cp "$3" "$1"`,
	`cat "$3" >>"$1"`,
	`room "$1"; ln -s "$2" "$1"`,
	`room "$1"; mkdir "$1"`,
	`rm -rf "$1"`,
	`test -L "$1" || chmod 700 "$1"`,
	`room "$2"; mv "$1" "$2"`,
	`git mv "$1" "$2"`,
	`git add -A`,
	`git add "$1"`,
	`git add -N .`,
	`git rm -rq --cached "$1"`,
	`git update-index --assume-unchanged "$1"`,
	`git update-index --skip-worktree "$1"`,
	`git add -A; git commit -qm work`,
	`git add -A; git commit -qm work`,
	`git commit -qa --amend -m amended`,
	`git reset -q --hard`,
	`git reset -q --hard main`,
	`git reset -q --soft main`,
	`git clean -qfd`,
	`git checkout -q --detach`,
	`git checkout -q --detach; git branch -D work`,
	`git checkout -q -B work`,
	`echo mine >a; git add -A; git commit -qm mine; git merge side`,
	`echo mine >a; git add -A; git commit -qm mine; git rebase side`,
	`git reset -q --hard main; ` + prune,
}

// room clears the way for a path, without following a link.
const room = `export GIT_LITERAL_PATHSPECS=1
room() { for dir in ./d ./d/e; do case $1 in $dir/*) test -d $dir -a ! -L $dir || { rm -f $dir; mkdir $dir; }; esac; done; rm -rf "$1"; }
`

var seeds = flag.Int("seeds", 4, "how many histories the property test tries")

func TestEveryCheckpointComesBackExactly(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			f := start(t, `echo '*.txt text eol=lf' >.gitattributes; echo base >a; echo base >b; mkdir d; echo base >d/x; echo base >crlf.txt`)
			testenv.Sh(t, f.repo, "git switch -qc side; echo theirs >a; git commit -qam theirs; git switch -q main")
			others := f.sh("git rev-parse main side")

			pictures := map[string]treetest.Listing{f.take(): picture(t, f.dir)}
			for range 12 {
				for range 1 + random.IntN(3) {
					takeRandomStep(t, random, f.dir)
				}
				id, now := f.take(), picture(t, f.dir)
				if earlier, same := pictures[id]; same {
					treetest.Equal(t, "with no new checkpoint", now, earlier)
				}
				pictures[id] = now
			}

			order := slices.Sorted(maps.Keys(pictures))
			random.Shuffle(len(order), func(i, k int) { order[i], order[k] = order[k], order[i] })
			for _, id := range order {
				switch random.IntN(4) {
				case 0:
					f.sh(prune)
				case 1:
					f.restart()
					check(t, f.server.store.Sweep(t.Context(), time.Now()))
				}
				f.rewind(id)
				wantPicture(t, "at checkpoint "+id, f.dir, pictures[id])
			}
			wantEqual(t, "the other branches", f.sh("git rev-parse main side"), others)
		})
	}
}

func takeRandomStep(t *testing.T, random *rand.Rand, dir string) {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	content := filepath.Join(t.TempDir(), "content")
	check(t, os.WriteFile(content, []byte(pick(contents)), 0o644))
	step, first, second := pick(steps), "./"+pick(names), "./"+pick(names)
	out, err := tryScript(dir, fmt.Sprintf("set -- '%s' '%s' '%s'\n%s%s", first, second, content, room, step))
	t.Logf("%s with %q and %q: %v %s", step, first, second, err, out)
}
