package fixpolicy

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

func command(line string) *pb.Worker {
	return &pb.Worker{Kind: &pb.Worker_Command{Command: &commonv1.Command{Line: line}}}
}

func TestDefaultsAreFilledIntoACopy(t *testing.T) {
	given := &pb.Policy{Fixer: &pb.Worker{Kind: &pb.Worker_Agent{Agent: &pb.AgentWorker{Agent: &commonv1.Agent{Name: "claude"}}}}}
	got := testenv.Must(Complete(given))(t)
	if got.GetMaxAttempts() != 3 || got.GetConfirmTimeout().AsDuration() != 24*time.Hour {
		t.Errorf("got %v", got)
	}
	if got.GetFixer().GetAgent().GetAgent().GetNpmPackage() == "" {
		t.Errorf("the agent was not resolved: %v", got)
	}
	if given.GetMaxAttempts() != 0 || given.GetFixer().GetAgent().GetAgent().GetProgram() != nil {
		t.Errorf("the given policy was changed: %v", given)
	}
}

func TestAPolicyThatCannotWorkIsRefused(t *testing.T) {
	for want, p := range map[string]*pb.Policy{
		"names no fixer":         {},
		"the reviewer is empty":  {Fixer: command("fix"), Reviewer: command("")},
		"1 to 32":                {Fixer: command("fix"), MaxAttempts: 33},
		"wait for confirmation":  {Fixer: command("fix"), ConfirmTimeout: durationpb.New(25 * time.Hour)},
		"leave the rehearsal on": {Fixer: command("fix"), ProposeOnly: true, SkipRehearsal: true},
	} {
		if _, err := Complete(p); !apierr.Is(err, apierr.InvalidArgument) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhichVerdictsNeedNobody(t *testing.T) {
	for number := range pb.Verdict_name {
		review := &pb.Review{Verdict: pb.Verdict(number)}
		approved, flagged := review.GetVerdict() == pb.Verdict_VERDICT_APPROVED, review.GetVerdict() == pb.Verdict_VERDICT_FLAGGED
		if got := Trusts(&pb.Policy{}, review); got != approved {
			t.Errorf("%v is trusted: %v", review, got)
		}
		if got := Trusts(&pb.Policy{AllowTestEdits: true}, review); got != (approved || flagged) {
			t.Errorf("with test edits allowed, %v is trusted: %v", review, got)
		}
	}
}

func TestOnlyTheOperatorAllowsAutomaticConfirmation(t *testing.T) {
	automatic := &pb.Policy{AutoConfirm: true}
	if err := CheckAutoConfirm(automatic, false); !apierr.Is(err, apierr.Forbidden) {
		t.Errorf("got %v", err)
	}
	if CheckAutoConfirm(automatic, true) != nil || CheckAutoConfirm(&pb.Policy{}, false) != nil {
		t.Error("a policy that is allowed was refused")
	}
}
