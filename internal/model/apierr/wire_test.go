package apierr

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/recoup/recoup/internal/base/redact"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// received returns an error as a client gets it.
func received(err error) error { return status.FromProto(status.Convert(err).Proto()).Err() }

// A reason with no code would be sent as OK.
func TestEveryReasonCrossesTheWire(t *testing.T) {
	for number := range commonv1.ErrorReason_name {
		if number == 0 {
			continue
		}
		reason := commonv1.ErrorReason(number)
		if err := received(New(reason, "why")); !Is(err, reason) || From(err).Message != "why" {
			t.Errorf("%v arrives as %v", reason, err)
		}
	}
}

func TestAFaultCrossesTheWireWithoutSecrets(t *testing.T) {
	fault := Fault(SetupFailed, []byte("token is correct-horse"), "set-up printed correct-horse")
	got := From(received(Safe(fault, redact.New([]string{"API_TOKEN=correct-horse"}))))
	if got.Fault.GetCategory() != SetupFailed || !strings.HasPrefix(string(got.Fault.GetDetails()), "token is") {
		t.Errorf("got %v", got.Fault)
	}
	if strings.Contains(got.Message+got.Fault.String(), "horse") {
		t.Errorf("the secret is in %q or %v", got.Message, got.Fault)
	}
}

func TestTheReasonOfAnErrorThatHasNone(t *testing.T) {
	if !Is(status.Error(codes.Unavailable, "no route"), Unavailable) || !Is(errors.New("odd"), Internal) || Is(nil, Internal) {
		t.Error("want Unavailable for gRPC's own, Internal for any other, and none for nil")
	}
}
