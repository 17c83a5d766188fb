package settings

import (
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/model/apierr"
)

// Field names a part of a request, as its flag does.
type Field string

// The fields that a mistake can be in.
const (
	FieldAgent       Field = "agent"
	FieldModel       Field = "model"
	FieldPermissions Field = "permissions"
	FieldRepository  Field = "repo"
	FieldFolder      Field = "folder"
	FieldPullRequest Field = "pr"
	FieldDirectory   Field = "dir"
	FieldAllowSource Field = "allow-source"
	FieldGate        Field = "gate"
	FieldPath        Field = "path"
	FieldWith        Field = "with"
	FieldLLM         Field = "llm"
	FieldReviewWith  Field = "review-with"
	FieldReviewAgent Field = "review-agent"
	FieldReviewLLM   Field = "review-llm"
	FieldAttempts    Field = "attempts"
	FieldLabel       Field = "label"
	FieldDeadline    Field = "deadline"
	FieldRetention   Field = "retention"
	FieldKeepGoing   Field = "keep-going"
	FieldFallback    Field = "fallback"
	FieldBudget      Field = "budget"
	FieldRedBase     Field = "red-base"
)

// FieldError is a mistake in one field, so that a form can show it there.
type FieldError struct {
	Field Field
	Err   error
}

func (e *FieldError) Error() string { return e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }

// inField blames a field for an error, which may be nil.
func inField(field Field, err error) error {
	if err == nil {
		return nil
	}
	return &FieldError{Field: field, Err: err}
}

func invalid(field Field, format string, args ...any) error {
	return inField(field, apierr.Invalid(format, args...))
}

// atMostOne refuses fields that rule each other out. It takes each with whether it was given.
func atMostOne(given map[Field]bool) error {
	var names []string
	for field, isGiven := range given {
		if isGiven {
			names = append(names, string(field))
		}
	}
	if len(names) < 2 {
		return nil
	}
	slices.Sort(names)
	return invalid(Field(names[0]), "--%s do not go together; give one", strings.Join(names, " and --"))
}
