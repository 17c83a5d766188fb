package host

import (
	"bytes"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/apierr"
	"github.com/recoup/recoup/internal/environ"
	"github.com/recoup/recoup/internal/git"
	"github.com/recoup/recoup/internal/ids"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

// Variables that nothing has used for longer than any run may wait are dropped.
const environmentLife = 72 * time.Hour

// Environments holds callers' variables, in memory only: they are full of secrets.
type Environments struct {
	mu   sync.Mutex
	byID map[string]*environment
}

type environment struct {
	vars environ.Env
	used time.Time
}

func newEnvironments() *Environments { return &Environments{byID: map[string]*environment{}} }

func (e *Environments) put(id string, given *commonv1.Environment, keepExisting bool) error {
	if err := ids.Check("environment_id", id); err != nil {
		return err
	}
	var entries []string
	for _, entry := range given.GetVariables() {
		if !bytes.Contains(entry, []byte("=")) || bytes.Contains(entry, []byte{0}) {
			return apierr.Invalid("each variable must be NAME=value, with no NUL byte")
		}
		entries = append(entries, string(entry))
	}
	vars := environ.Env(entries)
	if given == nil || given.GetExtendsHost() {
		vars = environ.Own().With(entries...)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	for old, env := range e.byID {
		if time.Since(env.used) > environmentLife {
			delete(e.byID, old)
		}
	}
	if e.byID[id] == nil || !keepExisting {
		e.byID[id] = &environment{vars: vars.ForChild().Without(git.RepositoryVariables...), used: time.Now()}
	}
	return nil
}

// Find returns the variables kept under id. The empty id is the host's own.
func (e *Environments) Find(id string) (environ.Env, error) {
	if id == "" {
		return environ.Own().Without(git.RepositoryVariables...), nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	env := e.byID[id]
	if env == nil {
		return nil, apierr.New(apierr.EnvironmentMissing, "the host no longer has the caller's variables; supply them again")
	}
	env.used = time.Now()
	return env.vars, nil
}
