package repository

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// resolverAfter runs a script in a clone of a repository that has the branches main and
// dev. There, `mine` commits in the clone and `theirs` in the origin.
func resolverAfter(t *testing.T, script string, notes *strings.Builder) *Resolver {
	origin := testenv.Repo(t, "")
	testenv.Sh(t, origin, `git branch dev; git clone -q . ../clone; cd ../clone
		mine() { git commit -q --allow-empty -m mine; }
		theirs() { git -C ../project commit -q --allow-empty -m theirs; }
		`+script)
	g := git.New(proc.Standalone(), testenv.Env(), "")
	repo := testenv.Must(Store{Dir: t.TempDir()}.Open(t.Context(), g, filepath.Join(origin, "..", "clone")))(t)
	return testenv.Must(repo.Resolver(t.Context(), func(format string, args ...any) { fmt.Fprintf(notes, format, args...) }))(t)
}

func TestResolve(t *testing.T) {
	const deleteDev, loseOrigin = "git -C ../project branch -qD dev", "mv ../project ../away"
	for name, test := range map[string]struct {
		script, base string
		strict       bool
		// subject is that of the commit that the task starts from.
		subject, replaces, note string
		fault                   commonv1.FailureCategory
	}{
		"behind the remote":      {script: "theirs", base: "main", subject: "theirs"},
		"ahead of the remote":    {script: "mine", base: "main", subject: "mine"},
		"diverged":               {script: "mine; theirs", base: "main", subject: "theirs", note: "diverged"},
		"the remote's by name":   {script: "mine", base: "origin/main", subject: "first"},
		"HEAD":                   {script: "mine; theirs", base: "HEAD", subject: "mine"},
		"a revision":             {script: "mine", base: "main~1", subject: "first"},
		"a tag not yet fetched":  {script: "theirs; git -C ../project tag v1", base: "v1", subject: "theirs"},
		"a default that changed": {script: "git -C ../project switch -q dev; theirs", subject: "theirs"},
		"deleted":                {script: deleteDev + "; theirs", base: "dev", subject: "theirs", replaces: "dev"},
		"deleted, and strict":    {script: deleteDev, base: "dev", strict: true, fault: apierr.BaseBranchMissing},
		"a typo":                 {base: "mian", fault: apierr.BaseBranchMissing},
		"no answer is no typo":   {script: loseOrigin, base: "mian", fault: apierr.RemoteUnreachable},
		"no answer, but cached":  {script: loseOrigin, base: "dev", subject: "first", note: "may be out of date"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var notes strings.Builder
			r := resolverAfter(t, test.script, &notes)
			base, err := r.Resolve(t.Context(), test.base, test.strict)
			if test.fault != 0 {
				if got := apierr.FaultOf(err).GetCategory(); got != test.fault {
					t.Errorf("got %v (%v), want %v", got, err, test.fault)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			subject := testenv.Sh(t, r.Checkout, "git log -1 --format=%s "+base.Commit)
			if subject != test.subject || base.Replaces != test.replaces {
				t.Errorf("it starts from %q in place of %q", subject, base.Replaces)
			}
			if got := notes.String(); !strings.Contains(got, test.note) || test.note == "" && got != "" {
				t.Errorf("the notes are %q, want %q", got, test.note)
			}
		})
	}
}

func TestFreeBranch(t *testing.T) {
	for taken, want := range map[string]string{
		"recoup/fixes":            "recoup/fix",
		"recoup/FIX":              "recoup/fix-2",
		"recoup/fix/more":         "recoup/fix-2",
		"recoup/fix recoup/fix-2": "recoup/fix-3",
		"Recoup":                  "recoup-fix",
	} {
		r := Resolver{local: refs{}}
		for name := range strings.FieldsSeq(taken) {
			r.local["refs/heads/"+name] = "commit"
		}
		if got := r.FreeBranch("recoup/fix", func(string) bool { return true }); got != want {
			t.Errorf("beside %s the free branch is %s, want %s", taken, got, want)
		}
	}
}
