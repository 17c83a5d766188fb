package apierr

import (
	"errors"
	"fmt"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/redact"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Short names for the contract's categories.
const (
	Generic            = commonv1.FailureCategory_FAILURE_CATEGORY_GENERIC_LAUNCH_FAILURE
	BaseBranchMissing  = commonv1.FailureCategory_FAILURE_CATEGORY_BASE_BRANCH_MISSING
	RepositoryEmpty    = commonv1.FailureCategory_FAILURE_CATEGORY_REPOSITORY_EMPTY
	RepositoryUnusable = commonv1.FailureCategory_FAILURE_CATEGORY_REPOSITORY_UNUSABLE
	SourceMissing      = commonv1.FailureCategory_FAILURE_CATEGORY_SOURCE_MISSING
	WorkspaceConflict  = commonv1.FailureCategory_FAILURE_CATEGORY_WORKSPACE_CONFLICT
	ToolMissing        = commonv1.FailureCategory_FAILURE_CATEGORY_TOOL_MISSING
	DiskFull           = commonv1.FailureCategory_FAILURE_CATEGORY_DISK_FULL
	HostUnreachable    = commonv1.FailureCategory_FAILURE_CATEGORY_HOST_UNREACHABLE
	NPMResolution      = commonv1.FailureCategory_FAILURE_CATEGORY_MANAGED_RUNTIME_NPM_RESOLUTION
	RuntimePolicy      = commonv1.FailureCategory_FAILURE_CATEGORY_MANAGED_RUNTIME_POLICY
	RuntimeStartup     = commonv1.FailureCategory_FAILURE_CATEGORY_MANAGED_RUNTIME_STARTUP
	AgentAuthRequired  = commonv1.FailureCategory_FAILURE_CATEGORY_AGENT_AUTH_REQUIRED
	AgentRateLimited   = commonv1.FailureCategory_FAILURE_CATEGORY_AGENT_RATE_LIMITED
	ModelUnavailable   = commonv1.FailureCategory_FAILURE_CATEGORY_MODEL_UNAVAILABLE
	TurnFailed         = commonv1.FailureCategory_FAILURE_CATEGORY_TURN_FAILED
	TurnInterrupted    = commonv1.FailureCategory_FAILURE_CATEGORY_TURN_INTERRUPTED
	GateFailed         = commonv1.FailureCategory_FAILURE_CATEGORY_GATE_FAILED
	DefaultUnresolved  = commonv1.FailureCategory_FAILURE_CATEGORY_DEFAULT_BRANCH_UNRESOLVED
	PRAlreadyClosed    = commonv1.FailureCategory_FAILURE_CATEGORY_PR_ALREADY_CLOSED
	RemoteUnreachable  = commonv1.FailureCategory_FAILURE_CATEGORY_REMOTE_UNREACHABLE
	RemoteAuthFailed   = commonv1.FailureCategory_FAILURE_CATEGORY_REMOTE_AUTH_FAILED
	BranchConflict     = commonv1.FailureCategory_FAILURE_CATEGORY_BRANCH_CONFLICT
	SetupFailed        = commonv1.FailureCategory_FAILURE_CATEGORY_SETUP_FAILED
	PublishFailed      = commonv1.FailureCategory_FAILURE_CATEGORY_PUBLISH_FAILED
	DeadlineExceeded   = commonv1.FailureCategory_FAILURE_CATEGORY_DEADLINE_EXCEEDED
	AgentNoCredit      = commonv1.FailureCategory_FAILURE_CATEGORY_AGENT_NO_CREDIT
	AgentOverloaded    = commonv1.FailureCategory_FAILURE_CATEGORY_AGENT_OVERLOADED
	ConnectionLost     = commonv1.FailureCategory_FAILURE_CATEGORY_AGENT_CONNECTION_LOST
	ContextFull        = commonv1.FailureCategory_FAILURE_CATEGORY_CONTEXT_FULL
	ReplyCutOff        = commonv1.FailureCategory_FAILURE_CATEGORY_REPLY_CUT_OFF
	ReplyBlocked       = commonv1.FailureCategory_FAILURE_CATEGORY_REPLY_BLOCKED
	GitUnfinished      = commonv1.FailureCategory_FAILURE_CATEGORY_GIT_OPERATION_UNFINISHED
	MergeConflict      = commonv1.FailureCategory_FAILURE_CATEGORY_MERGE_CONFLICT
	SyncRefused        = commonv1.FailureCategory_FAILURE_CATEGORY_SYNC_REFUSED
	BaseRed            = commonv1.FailureCategory_FAILURE_CATEGORY_BASE_RED
	ChecksFailed       = commonv1.FailureCategory_FAILURE_CATEGORY_CHECKS_FAILED
	BudgetExceeded     = commonv1.FailureCategory_FAILURE_CATEGORY_BUDGET_EXCEEDED
)

const (
	maxFaultMessage = 512
	maxFaultDetails = 8 << 10
)

// Fault returns an error for work that failed on a host. Details are what the
// failing program printed. Both stay whole until Safe has redacted them, since
// half a secret can no longer be found.
func Fault(category commonv1.FailureCategory, details []byte, format string, args ...any) error {
	return newFault(category, details, fmt.Sprintf(format, args...))
}

func newFault(category commonv1.FailureCategory, details []byte, message string) *Error {
	return &Error{
		Reason:  Faulted,
		Message: message,
		Fault:   &commonv1.Fault{Category: category, Message: message, Details: details},
	}
}

// FromFault returns a fault as an error.
func FromFault(f *commonv1.Fault) error {
	return &Error{Reason: Faulted, Message: f.GetMessage(), Fault: f}
}

// FaultOf returns the fault that err carries, or the nearest one to it.
func FaultOf(err error) *commonv1.Fault {
	e := From(err)
	if e.Fault != nil {
		return SafeFault(e.Fault, nil)
	}
	return SafeFault(&commonv1.Fault{Category: Generic, Message: e.Message}, nil)
}

// SafeFault redacts a fault and then bounds it.
func SafeFault(f *commonv1.Fault, r *redact.Redactor) *commonv1.Fault {
	safe := proto.CloneOf(f)
	safe.Message, safe.Details = clip.Head(r.String(f.GetMessage()), maxFaultMessage), clip.Tail(r.Bytes(f.GetDetails()), maxFaultDetails)
	return safe
}

// Amend returns err as a fault, with more said about it.
func Amend(err error, amend func(*commonv1.Fault)) error {
	e := From(err)
	f := &commonv1.Fault{Category: Generic, Message: e.Message}
	proto.Merge(f, e.Fault)
	amend(f)
	return FromFault(f)
}

func diskIsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
