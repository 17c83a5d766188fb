// Package callers tells which of Recoup's own work a command was started from, so that
// a command in a hook, a turn, a gate or a fixer never waits for that work to end.
package callers

import (
	"slices"
	"strings"

	"github.com/recoup/recoup/internal/base/environ"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
)

// Variable holds a Chain, with commas between its ids.
const Variable = "RECOUP_CALLERS"

// Chain has the ids of the tasks, turns, changes and runs that wait for a process. It
// grows as one starts another, so a wait that closes a longer circle is found too.
type Chain []string

// Of returns the chain in a process's variables.
func Of(env environ.Env) Chain {
	return strings.FieldsFunc(env.Get(Variable), func(r rune) bool { return r == ',' })
}

// OfRequest returns the chain in the variables that a request carries, which may be nil.
func OfRequest(env *commonv1.Environment) Chain {
	var vars environ.Env
	for _, entry := range env.GetVariables() {
		vars = append(vars, string(entry))
	}
	return Of(vars)
}

// Extend returns the variables with more ids in their chain. It passes over empty ones.
func Extend(env environ.Env, ids ...string) environ.Env {
	chain := Of(env)
	for _, id := range ids {
		if id != "" && !chain.Has(id) {
			chain = append(chain, id)
		}
	}
	if len(chain) == 0 {
		return env
	}
	return env.With(Variable + "=" + strings.Join(chain, ","))
}

// Has reports whether the work with this id waits for the process.
func (c Chain) Has(id string) bool { return slices.Contains(c, id) }

// Holds reports whether a lease lasts for as long as the process does. A lease has the
// id of its work. An agent outlives the turn that started it, so any turn of a task in
// the chain counts, and the id of a turn begins with that of its task.
func (c Chain) Holds(leaseID string, kind executorv1.LeaseKind) bool {
	if kind != executorv1.LeaseKind_LEASE_KIND_TURN {
		return c.Has(leaseID)
	}
	return slices.ContainsFunc(c, func(id string) bool { return strings.HasPrefix(leaseID+"-", id+"-") })
}
