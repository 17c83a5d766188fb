package monitor

import (
	"strings"
	"testing"

	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func TestARowTellsOfALandingOnce(t *testing.T) {
	for _, test := range []struct {
		nothingNew, changedSince bool
		want                     string
	}{
		{want: "Landed: shop"},
		{nothingNew: true, want: "Nothing to land: shop"},
		{changedSince: true, want: "Landed: shop · changed since it landed"},
		{nothingNew: true, changedSince: true, want: "Completed: shop"},
	} {
		r := taskRow(&launchv1.Task{
			State:    launchv1.TaskState_TASK_STATE_COMPLETED,
			Sources:  []*materializerv1.Source{{Repository: "/src/shop"}},
			Landed:   true,
			Landings: []*launchv1.Landing{{Branch: "main", NothingNew: test.nothingNew}},
			Position: &launchv1.Position{Comparisons: []*materializerv1.Comparison{{ChangesNothing: !test.changedSince}}},
		})
		if got := strings.Join([]string{r.Status.Label, r.Place}, ": "); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}
