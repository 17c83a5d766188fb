package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// ErrUnknown means that a project's host has no API that Recoup knows of.
var ErrUnknown = errors.New("it is not on github.com; for GitHub Enterprise set GITHUB_API_URL, and for Gitea or Forgejo, GITEA_URL")

// RefusedError is an answer that asking again would not change. A 404 may only mean that the token cannot see the thing.
type RefusedError struct {
	Status  int
	Message string
}

func (e *RefusedError) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return fmt.Sprintf("the forge answered %d: %s", e.Status, e.Message)
}

// IsRefusal reports whether the forge will not do or tell one thing. A token that it does not take at all is not that.
func IsRefusal(err error) bool {
	refused, ok := errors.AsType[*RefusedError](err)
	return ok && refused.Status != http.StatusUnauthorized
}

// LimitError means that the user has made too many calls.
type LimitError struct {
	Until time.Time
}

func (e *LimitError) Error() string {
	return "the forge's rate limit holds until " + e.Until.UTC().Format("15:04:05 MST")
}

// Fault gives a category to an error of a Forge.
func Fault(err error) error {
	if err == nil || apierr.Is(err, apierr.Faulted) {
		return err
	}
	if limit, ok := errors.AsType[*LimitError](err); ok {
		return apierr.FromFault(&commonv1.Fault{Category: apierr.RemoteUnreachable, Message: limit.Error(), ResetsAt: timestamppb.New(limit.Until)})
	}
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		hint := ""
		if refused.Status == http.StatusUnauthorized || refused.Status == http.StatusForbidden || refused.Status == http.StatusNotFound {
			hint = "; check the token in GH_TOKEN, GITHUB_TOKEN or GITEA_TOKEN, or run `gh auth login`"
		}
		return apierr.Fault(apierr.RemoteAuthFailed, nil, "%v%s", refused, hint)
	}
	if errors.Is(err, ErrUnknown) {
		return apierr.Fault(apierr.RemoteAuthFailed, nil, "%v", err)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // Its URL differs from call to call, and says nothing.
	}
	return apierr.Fault(apierr.RemoteUnreachable, nil, "the forge cannot be reached: %v", err)
}
