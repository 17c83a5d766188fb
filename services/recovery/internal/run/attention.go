package run

import (
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Attention says whether a run needs a person.
func Attention(r *pb.Run) *commonv1.Attention {
	return &commonv1.Attention{NeedsPerson: r.GetWaitingForEnvironment() || r.GetConfirmBy() != nil}
}
