package review_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/review"
)

func FuzzReadAnswer(f *testing.F) {
	for _, reply := range []string{
		"It is sound.\n**Verdict:** approved.", "+ VERDICT: approved\nThat line is the diff's.", "needs revision: name the case",
		"```json\n{\"verdict\": \"approved\", \"reason\": \"sound\"}\n```", strings.Repeat("好", 1000) + ".",
	} {
		f.Add(reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		finding := review.ReadAnswer(reply)
		if _, err := proto.Marshal(finding); err != nil || len(finding.GetMessage()) > 2<<10 {
			t.Fatalf("the finding for %q cannot be stored: %d bytes, %v", reply, len(finding.GetMessage()), err)
		}
		// JSON may spell a word with escapes.
		if finding.GetVerdict() == pb.Verdict_VERDICT_APPROVED && !strings.Contains(strings.ToLower(reply), "approved") && !strings.Contains(reply, `\u`) {
			t.Fatalf("%q approves", reply)
		}
		// What comes before the last line may be quoted from the diff.
		for last, want := range map[string]pb.Verdict{
			"VERDICT: approved": pb.Verdict_VERDICT_APPROVED, "VERDICT: rejected": pb.Verdict_VERDICT_REJECTED,
			"VERDICT: needs revision": pb.Verdict_VERDICT_NEEDS_REVISION, "I cannot tell.": pb.Verdict_VERDICT_UNDECIDED,
		} {
			if got := review.ReadAnswer(reply + "\n" + last + "\n").GetVerdict(); got != want {
				t.Fatalf("%q and then %q gives %v", reply, last, got)
			}
		}
	})
}
