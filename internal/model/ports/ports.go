// Package ports says how a task learns which ports are its own.
package ports

import (
	"fmt"

	"github.com/recoup/recoup/internal/base/environ"
)

// Count is how many ports in a row a task has.
const Count = 10

// With gives a process the first of its ports. Zero, which is none, changes nothing.
func With(env environ.Env, first int32) environ.Env {
	if first == 0 {
		return env
	}
	return env.With(fmt.Sprint("RECOUP_PORT=", first))
}
