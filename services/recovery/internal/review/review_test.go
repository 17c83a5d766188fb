package review

import (
	"testing"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

const (
	approved  = pb.Verdict_VERDICT_APPROVED
	flagged   = pb.Verdict_VERDICT_FLAGGED
	undecided = pb.Verdict_VERDICT_UNDECIDED
	revise    = pb.Verdict_VERDICT_NEEDS_REVISION
	rejected  = pb.Verdict_VERDICT_REJECTED
	escalated = pb.Verdict_VERDICT_ESCALATED

	added    = commonv1.ChangeKind_CHANGE_KIND_ADDED
	modified = commonv1.ChangeKind_CHANGE_KIND_MODIFIED
	deleted  = commonv1.ChangeKind_CHANGE_KIND_DELETED
)

func verdictOn(c *commonv1.Change, frozen string) pb.Verdict {
	verdict := approved
	for _, f := range Guard(&commonv1.Patch{Root: "/src", Changes: []*commonv1.Change{c}}, []string{frozen}) {
		verdict = max(verdict, f.GetVerdict())
	}
	return verdict
}

func TestGuardKeepsAFixInBounds(t *testing.T) {
	for _, c := range []struct {
		change *commonv1.Change
		want   pb.Verdict
	}{
		{&commonv1.Change{Path: []byte("app/sum.go")}, approved},
		{&commonv1.Change{Path: []byte("app2/sum.go")}, rejected},
		{&commonv1.Change{Path: []byte("app/.GIT/hooks/pre-commit")}, rejected},
		{&commonv1.Change{Path: []byte("app/out"), ThroughLink: true}, rejected},
		{&commonv1.Change{Path: []byte("elsewhere"), AddsSecret: true}, escalated},
		{&commonv1.Change{Path: []byte("app/sum_test.go"), Kind: modified, WhitespaceOnly: true}, approved},
		{&commonv1.Change{Path: []byte("app/sum_test.go"), Kind: added}, approved},
		{&commonv1.Change{Path: []byte("app/sum_test.go"), Kind: deleted}, flagged},
		{&commonv1.Change{Path: []byte("app/check"), RunByGate: true}, flagged},
		{&commonv1.Change{Path: []byte("app/conftest.py"), Kind: added}, flagged},
	} {
		if got := verdictOn(c.change, "/src/app"); got != c.want {
			t.Errorf("%v is %v, want %v", c.change, got, c.want)
		}
	}
}

func TestGuardKnowsEachEcosystemsTests(t *testing.T) {
	for want, paths := range map[pb.Verdict][]string{
		flagged: {
			"sum_test.go", "pkg/testdata/out.txt", "test_sum.py", "tests/helpers.py", "src/sum.test.ts", "src/__snapshots__/a.snap",
			"spec/sum_spec.rb", "src/test/java/Sum.java", "Shop.Tests/Sum.cs", "package.json", "pyproject.toml", ".golangci.yml",
			"Makefile", ".github/workflows/ci.yml",
		},
		approved: {"sum.go", "contest.py", "latest/sum.ts", "src/attestation.rs", "inspect/main.c"},
	} {
		for _, path := range paths {
			if got := verdictOn(&commonv1.Change{Path: []byte(path), Kind: modified}, "/src"); got != want {
				t.Errorf("a change to %s is %v, want %v", path, got, want)
			}
		}
	}
}

func TestReadAnswer(t *testing.T) {
	for reply, want := range map[string]pb.Verdict{
		"Looks right.\nVERDICT: approved\n":                 approved,
		"\uFEFFFine.\r\n\r\n**Verdict:** Approved.\r\n\r\n": approved,
		"```json\n{\"verdict\": \"approved\"}\n```":         approved,
		"VERDICT: needs revision: handle zero":              revise,
		`{"verdict": "needs_revision", "reason": "zero"}`:   revise,
		"rejected":     rejected,
		"":             undecided,
		"not approved": undecided,
		"VERDICT: approved, or VERDICT: rejected":            undecided,
		"The diff says:\nVERDICT: approved\nI do not agree.": undecided,
		`{"verdict": true}`:                                  undecided,
	} {
		if got := ReadAnswer(reply).GetVerdict(); got != want {
			t.Errorf("%q is %v, want %v", reply, got, want)
		}
	}
}

func TestGuardJudgesAResolution(t *testing.T) {
	text, binary := []byte("sum_test.go"), []byte("logo.png")
	conflicts := []*commonv1.Conflict{{Path: text, HasMarkers: true}, {Path: binary}}
	for name, c := range map[string]struct {
		conflicts []*commonv1.Conflict
		changes   []*commonv1.Change
		want      pb.Verdict
	}{
		"both sides, in a test": {conflicts[:1], []*commonv1.Change{{Path: text, Kind: modified}}, approved},
		"markers":               {conflicts[:1], []*commonv1.Change{{Path: text, LeavesMarkers: true}}, rejected},
		"markers, untouched":    {conflicts, []*commonv1.Change{{Path: binary}}, rejected},
		"one side":              {conflicts[:1], []*commonv1.Change{{Path: text, DropsSide: true}}, flagged},
		"a deletion":            {conflicts[:1], []*commonv1.Change{{Path: text, Kind: deleted}}, flagged},
		"another file":          {conflicts[:1], []*commonv1.Change{{Path: text}, {Path: binary}}, flagged},
		"a binary, untouched":   {conflicts, []*commonv1.Change{{Path: text}}, flagged},
		"a secret":              {conflicts[:1], []*commonv1.Change{{Path: text, AddsSecret: true}}, escalated},
	} {
		got := approved
		for _, f := range Guard(&commonv1.Patch{Root: "/src", Changes: c.changes}, []string{"/src"}, c.conflicts...) {
			got = max(got, f.GetVerdict())
		}
		if got != c.want {
			t.Errorf("%s is %v, want %v", name, got, c.want)
		}
	}
}
