package placement

import (
	"testing"

	"github.com/recoup/recoup/internal/control/hostclient"
	"github.com/recoup/recoup/internal/model/apierr"
)

func TestPlaceWithoutAPool(t *testing.T) {
	named := map[string]string{"box": "ssh://box.invalid", "fresh": "docker://?image=node"}
	for _, c := range []struct {
		name     string
		isShared bool
		// want is empty for a refusal.
		want string
	}{
		{"local", true, "local"},
		{"box", true, "box"},
		{"fresh", true, "fresh#task"},
		{"ssh://other.invalid", false, "ssh://other.invalid"},
		{"ssh://other.invalid", true, ""},
		{"typo", false, ""},
	} {
		placer := New(nil, hostclient.New(nil, nil, nil, hostclient.Settings{Named: named, NamedOnly: c.isShared}))
		got, _, err := placer.Place(t.Context(), c.name, "task")
		if c.want == "" && !apierr.Is(err, apierr.InvalidArgument) || c.want != "" && (err != nil || got != c.want) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
