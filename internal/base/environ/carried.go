package environ

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/recoup/recoup/internal/base/umask"
)

// Some entries only travel with a caller's variables, so that they reach whatever
// starts a child or redacts its output. No child gets them.
const (
	umaskName = "RECOUP_UMASK"
	// The redactor knows these by the word SECRET.
	formerSecretPrefix = "RECOUP_FORMER_SECRET_"
)

// Exported returns the variables that a child process really gets.
func (e Env) Exported() Env {
	_, rest := e.ForChild().SplitURLSecrets()
	return slices.DeleteFunc(rest.Without(umaskName), func(entry string) bool { return strings.HasPrefix(entry, formerSecretPrefix) })
}

// WithUmask has children, and the files that are written for them, get a mask.
func (e Env) WithUmask(mask umask.Mask) Env { return e.With(umaskName + "=" + mask.String()) }

// Umask returns the mask that WithUmask set, or else this process's own.
func (e Env) Umask() umask.Mask {
	mask, err := strconv.ParseUint(e.Get(umaskName), 8, 9)
	if err != nil || !umask.IsKnown {
		return umask.Own()
	}
	return umask.Mask(mask)
}

// WithFormerSecrets adds values that are no longer among the variables, and must still be redacted.
func (e Env) WithFormerSecrets(values []string) Env {
	more := slices.Clip(e)
	for i, value := range values {
		more = append(more, fmt.Sprint(formerSecretPrefix, i, "=", value))
	}
	return more
}

// Names returns the names of the variables that a child gets, in order.
func (e Env) Names() (names []string) {
	for _, entry := range e.Exported() {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
