package settings

import (
	"cmp"
	"os"
	"time"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
)

// text returns what was given, or else the variable, which is empty if it is not set.
func text(given *string, variable string) string {
	if given != nil {
		return *given
	}
	return os.Getenv(variable)
}

// commandLine is text for a command that the file may name too. An empty one that
// was given turns the file's off.
func commandLine(given *string, variable, fromFile string) string {
	if given != nil {
		return *given
	}
	return cmp.Or(os.Getenv(variable), fromFile)
}

// parsed returns what was given, or else the variable, or else the fallback.
func parsed[T any](given *T, variable string, parse func(string) (T, error), fallback T) (T, error) {
	if given != nil {
		return *given, nil
	}
	value := os.Getenv(variable)
	if value == "" {
		return fallback, nil
	}
	result, err := parse(value)
	if err != nil {
		return result, apierr.Invalid("%s: %v", variable, err)
	}
	return result, nil
}

func timeout(given *time.Duration, variable string) (time.Duration, error) {
	return parsed(given, variable, time.ParseDuration, commands.DefaultTimeout)
}
