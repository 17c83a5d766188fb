package service

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestTheStoresBoundsComeFromVariables(t *testing.T) {
	read := func(days, space string) (*Runtime, error) {
		t.Setenv("RECOUP_CHECKPOINT_DAYS", days)
		t.Setenv("RECOUP_CHECKPOINT_SPACE", space)
		config, err := Flags(pflag.NewFlagSet("", pflag.ContinueOnError))()
		return &Runtime{config: config}, err
	}
	if r, err := read("", ""); err != nil || r.CheckpointAge() != 14*24*time.Hour || r.CheckpointSpace() != 5<<30 {
		t.Errorf("the defaults are %v and %d, %v", r.CheckpointAge(), r.CheckpointSpace(), err)
	}
	if r, err := read("0.5", "500MiB"); err != nil || r.CheckpointAge() != 12*time.Hour || r.CheckpointSpace() != 500<<20 {
		t.Errorf("got %v and %d, %v", r.CheckpointAge(), r.CheckpointSpace(), err)
	}
	for _, bad := range [][2]string{{"0", ""}, {"NaN", ""}, {"a week", ""}, {"", "0"}, {"", "-1GiB"}, {"", "lots"}} {
		if _, err := read(bad[0], bad[1]); err == nil || !strings.Contains(strings.ToLower(err.Error()), "checkpoint") {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
