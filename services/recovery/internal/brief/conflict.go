package brief

import (
	"fmt"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const resolveConflict = `Some work has been merged with its base, and the two conflict. Resolve the conflicts by editing the files.

In a conflict, the work's lines follow <<<<<<<, what both sides began from follows |||||||,
and the base's lines follow =======. Keep what each side meant to do, and remove the markers.
Change no other file unless the check, if there is one, needs it to pass. Do not commit.
`

const reviewResolution = `Some work conflicts with its base, and a resolution has been proposed. Review it. Change nothing.

Approve it only if it keeps what each side meant to do.`

// listConflicts gives paths from the top of the tree, which may lie above the current directory.
func listConflicts(conflicts []*commonv1.Conflict) (list []byte) {
	for _, conflict := range conflicts {
		list = fmt.Appendf(list, "%s: %s\n", conflict.GetPath(), conflict.GetDescription())
	}
	return list
}
