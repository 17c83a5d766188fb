package review

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// verdictLine allows for the Markdown that models put around a line.
var verdictLine = regexp.MustCompile(`(?i)^[\s*_#>` + "`" + `]*(?:verdict[\s*_]*:[\s*_]*)?(approved|rejected|needs[ _-]revision)[\s*_.` + "`" + `]*(?::\s*(.*))?$`)

// ReadAnswer makes a finding of a second reviewer's reply. The verdict is its
// last line, or the field of a reply that is all JSON. One anywhere else does
// not count: it may be a quotation from the diff.
func ReadAnswer(reply string) *pb.Finding {
	reply = strings.TrimSpace(strings.TrimPrefix(reply, "\uFEFF"))
	var reason, last string
	var object struct{ Verdict, Reason string }
	if json.Unmarshal([]byte(strings.TrimPrefix(strings.Trim(reply, "`"), "json")), &object) == nil {
		reason, last = object.Reason, object.Verdict
	} else {
		i := strings.LastIndexByte(reply, '\n') + 1
		reason, last = reply[:i], reply[i:]
	}
	match := verdictLine.FindStringSubmatch(last)
	if match == nil {
		return Undecided("its answer does not end in a verdict: " + clip.TailText(reply, 300))
	}
	verdict := pb.Verdict_VERDICT_NEEDS_REVISION
	switch strings.ToLower(match[1]) {
	case "approved":
		verdict = pb.Verdict_VERDICT_APPROVED
	case "rejected":
		verdict = pb.Verdict_VERDICT_REJECTED
	}
	return &pb.Finding{Verdict: verdict, Message: strings.TrimSpace(clip.TailText(reason+match[2], 2<<10))}
}

// Undecided is the finding for a reviewer that gave no answer. It never approves.
func Undecided(why string) *pb.Finding {
	return &pb.Finding{Verdict: pb.Verdict_VERDICT_UNDECIDED, Message: why}
}
