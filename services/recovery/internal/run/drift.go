package run

import (
	"bytes"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Drift is how a workspace differs from the one that a run's fix was made for.
type Drift struct {
	// Differences are in words.
	Differences []string
	// Switched means that a repository which the fix writes to now holds other work.
	Switched bool
	// Unpatched are the files of an applied fix that are as they were before it.
	Unpatched [][]byte
	// Conflicts are the files of a fix that waits which have been edited since it was made.
	Conflicts [][]byte
}

// aside returns the differences as the end of a sentence, or nothing.
func (d Drift) aside() string {
	if len(d.Differences) == 0 {
		return ""
	}
	return "; " + strings.Join(d.Differences, "; ")
}

// BeforeUndo returns the drift as an undo reports it. It refuses an undo that would find
// the fix missing: the run would count as undone, while the fix lived on in a stash or
// on another branch, and could never be taken back there.
func (d Drift) BeforeUndo(r *pb.Run) (Drift, error) {
	if len(d.Unpatched) == 0 {
		return d, nil
	}
	files := listOf(d.Unpatched)
	isWhollyMissing := len(d.Unpatched) == len(Current(r).GetProposal().GetChanges())
	if !d.Switched && !isWhollyMissing {
		d.Differences = append(d.Differences, "the fix was already gone from "+files)
		return d, nil
	}
	advice := "if it is in a stash, bring that back and undo again"
	if d.Switched {
		advice = "switch back, and undo again"
	}
	return d, apierr.New(apierr.Conflict, "nothing was undone, because the fix of run %s is not in %s%s; %s",
		ids.Short(r.GetAttemptId()), files, d.aside(), advice)
}

func listOf(files [][]byte) string { return clip.Head(string(bytes.Join(files, []byte(", "))), 500) }
