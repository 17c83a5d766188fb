package enum

import (
	"testing"

	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestParseTakesExactlyWhatNamesLists(t *testing.T) {
	for _, name := range Names[commonv1.CommandStatus]() {
		if status, ok := Parse[commonv1.CommandStatus](name); !ok || Name(status) != name {
			t.Errorf("Parse(%q) = %v, %v", name, status, ok)
		}
	}
	for name, want := range map[string]commonv1.CommandStatus{
		"Timed_Out":             commonv1.CommandStatus_COMMAND_STATUS_TIMED_OUT,
		"":                      0,
		"unspecified":           0,
		"COMMAND_STATUS_PASSED": 0,
	} {
		if got, ok := Parse[commonv1.CommandStatus](name); got != want || ok != (want != 0) {
			t.Errorf("Parse(%q) = %v, %v", name, got, ok)
		}
	}
	if got := Name(commonv1.CommandStatus(999)); got != "unknown" {
		t.Errorf("a newer server's value is called %q", got)
	}
}
