package task

import (
	"fmt"
	"slices"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/attention"
	"github.com/recoup/recoup/internal/model/keepgoing"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
)

// maxNotices bounds the row of a task whose notices nobody takes.
const maxNotices = 100

// Standing is as much of a task as decides what its user is told. Two that are equal hold no news.
type Standing struct {
	event pb.NoticeEvent
	// which tells one failure, question, fix or wait from the next.
	which string
}

// StandingOf is for before a change, to compare with afterwards.
func StandingOf(t *pb.Task) Standing {
	a, follow := Attention(t), t.GetFollow().GetState()
	switch {
	case t.GetRemoved():
	case follow == merged, follow == closed:
		return Standing{pb.NoticeEvent_NOTICE_EVENT_FINISHED, enum.Name(follow)}
	case a.GetReason() == attention.Failure && t.GetState() != Cancelled:
		return Standing{pb.NoticeEvent_NOTICE_EVENT_FAILED, t.GetActiveError().GetStamp()}
	case a.GetReason() == attention.Question:
		return Standing{pb.NoticeEvent_NOTICE_EVENT_NEEDS_PERSON, "question " + t.GetQuestions()[0].GetId()}
	case a.GetReason() == attention.Confirmation, a.GetReason() == attention.Environment, a.GetReason() == attention.PullRequest:
		return Standing{pb.NoticeEvent_NOTICE_EVENT_NEEDS_PERSON, enum.Name(a.GetReason())}
	case t.GetWait().GetIsNews():
		return Standing{pb.NoticeEvent_NOTICE_EVENT_WAITING, t.GetWakeAt().AsTime().String()}
	case t.GetState() == Completed && AtRest(t) && follow != following && follow != stopped:
		return Standing{event: pb.NoticeEvent_NOTICE_EVENT_FINISHED}
	}
	return Standing{}
}

// NoticeSince returns what the user is to be told of a change, or nil.
func NoticeSince(before Standing, t *pb.Task, now time.Time) *pb.Notice {
	standing := StandingOf(t)
	// What a job beside them needed is over, and the task is as its user knows it.
	isBackAtRest := before.event == pb.NoticeEvent_NOTICE_EVENT_NEEDS_PERSON && before.which == enum.Name(attention.Environment) && isFree(t)
	if standing == before || standing == (Standing{}) || isBackAtRest {
		return nil
	}
	id := ids.Short(t.GetId())
	n := &pb.Notice{Event: standing.event, State: enum.Name(t.GetState()), Message: Attention(t).GetMessage(), Command: "recoup task watch " + id}
	switch standing.event {
	case pb.NoticeEvent_NOTICE_EVENT_FINISHED:
		n.Message, n.Command = "The task is completed.", "recoup task diff "+id
		switch {
		case standing.which != "":
			n.Message, n.Command = FollowEnding(t.GetFollow()), "recoup task show "+id
		case t.GetDidNothing():
			n.Message = "The task is completed, but its agent did nothing."
		case attention.HadNothingToLand(t):
			n.Message = "The task is completed, but had nothing to land."
		case attention.HasLanded(t):
			first := slices.IndexFunc(t.GetLandings(), attention.BroughtWork)
			n.Message = "The task has landed on " + t.GetLandings()[first].GetBranch() + "."
		case t.GetRedBaseAccepted():
			n.Message = "The task is completed. Its gate is red, just as it is on the base."
		}
	case pb.NoticeEvent_NOTICE_EVENT_FAILED:
		n.Command = "recoup task show " + id
	case pb.NoticeEvent_NOTICE_EVENT_WAITING:
		n.Message = fmt.Sprintf("The task %s.", keepgoing.Describe(t.GetWait(), now))
		n.Command = "recoup task show " + id
	}
	return n
}

// Queue keeps a notice on the task until it is told.
func (tx Tx) Queue(n *pb.Notice) {
	tx.Task.Notices = keepLatest(append(tx.Task.Notices, n), maxNotices)
	tx.Task.NotifyProblem = ""
}

// TakeNotice removes the oldest notice and returns it, or nil.
func (tx Tx) TakeNotice() *pb.Notice {
	all := tx.Task.GetNotices()
	if len(all) == 0 {
		return nil
	}
	tx.Task.Notices = all[1:]
	return all[0]
}
