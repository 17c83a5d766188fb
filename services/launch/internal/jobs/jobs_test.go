package jobs

import (
	"testing"

	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

func TestEveryStepCanBeDone(t *testing.T) {
	for number := range pb.JobStep_name {
		if step := pb.JobStep(number); number > 0 && steps[step].do == nil {
			t.Errorf("%v has no entry in steps", step)
		}
	}
}
