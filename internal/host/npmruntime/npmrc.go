package npmruntime

import (
	"os"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
)

// lookUp returns a key's values from the first place that sets it: the variables,
// the user's npmrc, or the global one. npm does not pass every key on to a script,
// so these cannot be asked for as the cache is.
func (s settings) lookUp(env environ.Env, key string) []string {
	names := append(configured(env, key), configured(env, strings.ReplaceAll(key, "-", "_"))...)
	for _, name := range names {
		if value := env.Get(name); value != "" { // npm passes over an empty variable.
			return []string{value}
		}
	}
	for _, file := range s.Files {
		text, _ := os.ReadFile(file) // To npm, too, a missing file is an empty one.
		if values := npmrcValues(string(text), key, env); len(values) > 0 {
			return values
		}
	}
	return nil
}

var npmrcVariable = regexp.MustCompile(`\$\{(\w+)\??\}`)

// npmrcValues reads the lines "key = value" and "key[] = value". A bare key is true.
func npmrcValues(text, key string, env environ.Env) []string {
	var values []string
	for line := range strings.Lines(text) {
		if comment := strings.IndexAny(line, ";#"); comment >= 0 {
			line = line[:comment]
		}
		name, value, hasValue := strings.Cut(line, "=")
		if strings.TrimSuffix(strings.TrimSpace(name), "[]") != key {
			continue
		}
		if !hasValue {
			value = "true"
		}
		value = strings.Trim(strings.TrimSpace(value), `"'`)
		values = append(values, npmrcVariable.ReplaceAllStringFunc(value, func(reference string) string {
			return env.Get(npmrcVariable.FindStringSubmatch(reference)[1])
		}))
	}
	return values
}
