package task

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/recoup/recoup/internal/model/apierr"
)

const (
	maxLabels     = 32
	maxLabelValue = 256
)

var labelKey = regexp.MustCompile(`^[A-Za-z0-9._/-]{1,128}$`)

// CheckLabels refuses labels that no task may have.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return apierr.Invalid("a task has at most %d labels", maxLabels)
	}
	for key, value := range labels {
		if !labelKey.MatchString(key) {
			return apierr.Invalid("the label %.140q must be named with 1 to 128 letters, digits and ._/-", key)
		}
		if len(value) > maxLabelValue || strings.ContainsFunc(value, unicode.IsControl) {
			return apierr.Invalid("the label %s must have a value of at most %d bytes, with no control character", key, maxLabelValue)
		}
	}
	return nil
}
