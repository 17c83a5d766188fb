// Package apierr makes and reads the typed errors that cross Recoup's API.
package apierr

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"

	"github.com/recoup/recoup/internal/base/redact"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

const domain = "recoup"

// Short names for the contract's reasons.
const (
	InvalidArgument    = commonv1.ErrorReason_ERROR_REASON_INVALID_ARGUMENT
	NotFound           = commonv1.ErrorReason_ERROR_REASON_NOT_FOUND
	AmbiguousID        = commonv1.ErrorReason_ERROR_REASON_AMBIGUOUS_ID
	WrongState         = commonv1.ErrorReason_ERROR_REASON_WRONG_STATE
	Stale              = commonv1.ErrorReason_ERROR_REASON_STALE
	Unauthenticated    = commonv1.ErrorReason_ERROR_REASON_UNAUTHENTICATED
	Forbidden          = commonv1.ErrorReason_ERROR_REASON_FORBIDDEN
	WorkspaceBusy      = commonv1.ErrorReason_ERROR_REASON_WORKSPACE_BUSY
	LeaseLost          = commonv1.ErrorReason_ERROR_REASON_LEASE_LOST
	EnvironmentMissing = commonv1.ErrorReason_ERROR_REASON_ENVIRONMENT_MISSING
	OperationEnded     = commonv1.ErrorReason_ERROR_REASON_OPERATION_ENDED
	Conflict           = commonv1.ErrorReason_ERROR_REASON_CONFLICT
	TooLarge           = commonv1.ErrorReason_ERROR_REASON_TOO_LARGE
	Faulted            = commonv1.ErrorReason_ERROR_REASON_FAULT
	Unavailable        = commonv1.ErrorReason_ERROR_REASON_UNAVAILABLE
	Internal           = commonv1.ErrorReason_ERROR_REASON_INTERNAL
	TreeInUse          = commonv1.ErrorReason_ERROR_REASON_TREE_IN_USE
	UnsafeCache        = commonv1.ErrorReason_ERROR_REASON_UNSAFE_CACHE
	WouldLoseWork      = commonv1.ErrorReason_ERROR_REASON_WOULD_LOSE_WORK
	DatabaseDown       = commonv1.ErrorReason_ERROR_REASON_DATABASE_UNAVAILABLE
	Fenced             = commonv1.ErrorReason_ERROR_REASON_FENCED
	RateLimited        = commonv1.ErrorReason_ERROR_REASON_RATE_LIMITED
	HostFull           = commonv1.ErrorReason_ERROR_REASON_HOST_FULL
	WaitsForCaller     = commonv1.ErrorReason_ERROR_REASON_WAITS_FOR_CALLER
)

var codeOf = map[commonv1.ErrorReason]codes.Code{
	InvalidArgument:    codes.InvalidArgument,
	NotFound:           codes.NotFound,
	AmbiguousID:        codes.InvalidArgument,
	WrongState:         codes.FailedPrecondition,
	Stale:              codes.Aborted,
	Unauthenticated:    codes.Unauthenticated,
	Forbidden:          codes.PermissionDenied,
	WorkspaceBusy:      codes.FailedPrecondition,
	LeaseLost:          codes.FailedPrecondition,
	EnvironmentMissing: codes.FailedPrecondition,
	OperationEnded:     codes.Aborted,
	Conflict:           codes.Aborted,
	TooLarge:           codes.FailedPrecondition,
	Faulted:            codes.FailedPrecondition,
	Unavailable:        codes.Unavailable,
	Internal:           codes.Internal,
	TreeInUse:          codes.FailedPrecondition,
	WouldLoseWork:      codes.FailedPrecondition,
	UnsafeCache:        codes.FailedPrecondition,
	DatabaseDown:       codes.Unavailable,
	Fenced:             codes.Aborted,
	RateLimited:        codes.ResourceExhausted,
	HostFull:           codes.ResourceExhausted,
	WaitsForCaller:     codes.FailedPrecondition,
}

// Error is a refusal with a reason. gRPC sends it as a status with ErrorInfo.
type Error struct {
	Reason  commonv1.ErrorReason
	Message string
	Fault   *commonv1.Fault
}

// New returns an error whose message should name the cause and the next step.
func New(reason commonv1.ErrorReason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a request for what it holds.
func Invalid(format string, args ...any) error { return New(InvalidArgument, format, args...) }

func (e *Error) Error() string { return e.Message }

// GRPCStatus is what the status package looks for.
func (e *Error) GRPCStatus() *status.Status {
	plain := status.New(codeOf[e.Reason], strings.ToValidUTF8(e.Message, "\uFFFD"))
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{Domain: domain, Reason: e.Reason.String()}}
	if e.Fault != nil {
		details = append(details, e.Fault)
	}
	detailed, err := plain.WithDetails(details...)
	if err != nil {
		return plain
	}
	return detailed
}

// From reads any error, made here or received, as an *Error.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	st := status.Convert(err)
	e := &Error{Reason: Internal, Message: st.Message()}
	if st.Code() == codes.Unavailable {
		e.Reason = Unavailable
	}
	for _, detail := range st.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			if reason, ok := commonv1.ErrorReason_value[detail.GetReason()]; ok {
				e.Reason = commonv1.ErrorReason(reason)
			}
		case *commonv1.Fault:
			e.Fault = detail
		}
	}
	if e.Fault == nil && diskIsFull(err) {
		return newFault(DiskFull, nil, "the disk is full; free some space and try again: "+e.Message)
	}
	return e
}

// Is reports whether err carries the reason.
func Is(err error, reason commonv1.ErrorReason) bool {
	return err != nil && From(err).Reason == reason
}

// IsReplicas reports whether an error is the replica's own trouble. It says
// nothing of the work, which must not fail for it.
func IsReplicas(err error) bool { return Is(err, DatabaseDown) || Is(err, Fenced) }

// Safe returns err as it may leave the process: redacted, and within the
// bounds that the contract gives a fault.
func Safe(err error, r *redact.Redactor) *Error {
	e := From(err)
	safe := &Error{Reason: e.Reason, Message: r.String(e.Message)}
	if e.Fault != nil {
		safe.Fault = SafeFault(e.Fault, r)
	}
	return safe
}
