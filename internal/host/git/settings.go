package git

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/atomicfile"
	"github.com/recoup/recoup/internal/base/environ"
)

// WithSetting returns a Git that has one more setting, over those in any file.
func (g Git) WithSetting(key, value string) Git {
	g.env = WithSetting(g.env, key, value)
	return g
}

// WithoutHooks is for Recoup's own bookkeeping. Even a write of the index runs a
// hook, and a relative core.hooksPath would take that from the branch at hand.
func (g Git) WithoutHooks() Git { return g.WithSetting("core.hooksPath", os.DevNull) }

// WithSetting returns variables under which any git has one more setting.
func WithSetting(env environ.Env, key, value string) environ.Env {
	n, _ := strconv.Atoi(env.Get("GIT_CONFIG_COUNT"))
	return env.With(fmt.Sprint("GIT_CONFIG_COUNT=", n+1), fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value))
}

// WithConfigFile returns variables under which any git also reads a file of
// settings, if it exists. It uses the variable behind `git -c`. An agent that keeps
// names with KEY in them from its shell would break the variables of WithSetting.
func WithConfigFile(env environ.Env, file string) environ.Env {
	const variable = "GIT_CONFIG_PARAMETERS"
	setting := "'include.path=" + strings.ReplaceAll(file, "'", `'\''`) + "'"
	return env.With(variable + "=" + strings.TrimSpace(env.Get(variable)+" "+setting))
}

// Setting is one of git's. Its key is SECTION.NAME or SECTION.SUBSECTION.NAME.
type Setting struct {
	Key, Value string
}

var configEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// WriteConfig makes a file hold just these settings. Unlike `git config`, it takes
// no lock that a crash could leave behind.
func WriteConfig(file string, settings ...Setting) error {
	var text strings.Builder
	for _, s := range settings {
		dot := strings.LastIndexByte(s.Key, '.')
		section, subsection, hasSubsection := strings.Cut(s.Key[:dot], ".")
		if hasSubsection {
			section += ` "` + configEscaper.Replace(subsection) + `"`
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", section, s.Key[dot+1:], configEscaper.Replace(s.Value))
	}
	if old, err := os.ReadFile(file); err == nil && string(old) == text.String() {
		return nil
	}
	return atomicfile.Write(file, []byte(text.String()))
}
