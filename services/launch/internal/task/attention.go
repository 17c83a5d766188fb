package task

import (
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// Attention says whether a task needs a person.
func Attention(t *pb.Task) *commonv1.Attention {
	state := t.GetState()
	return &commonv1.Attention{
		NeedsPerson: t.GetWaitingForEnvironment() || state == AwaitingAnswer || state == AwaitingConfirmation || state == Failed || state == Created,
	}
}
