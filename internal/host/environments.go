package host

import (
	"bytes"
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/model/apierr"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// Variables that nothing has used for longer than any run may wait are dropped.
const environmentLife = 72 * time.Hour

// Environments holds callers' variables, in memory only: they are full of secrets.
type Environments struct {
	// secrets is a directory, or empty.
	secrets string

	mu   sync.Mutex
	byID map[string]*environment
}

type environment struct {
	vars environ.Env
	// extendsHost means that vars come on top of the host's own.
	extendsHost bool
	used        time.Time
}

func newEnvironments(secrets string) (*Environments, error) {
	e := &Environments{secrets: secrets, byID: map[string]*environment{}}
	_, err := e.own()
	return e, err
}

// own reads the secrets at each use, so that a changed one needs no restart.
func (e *Environments) own() (environ.Env, error) {
	env, err := withSecrets(environ.Own(), e.secrets)
	return env.ForChild().Without(git.RepositoryVariables...), err
}

func (e *Environments) put(req *hostv1.PutEnvironmentRequest) error {
	id, given := req.GetEnvironmentId(), req.GetEnvironment()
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

	e.mu.Lock()
	defer e.mu.Unlock()
	for old, env := range e.byID {
		if time.Since(env.used) > environmentLife {
			delete(e.byID, old)
		}
	}
	// A later command knows nothing of the credentials that were in a source's URL.
	if other := cmp.Or(e.byID[req.GetSibling()], e.byID[id]); other != nil {
		mine, _ := vars.SplitURLSecrets()
		theirs, _ := other.vars.SplitURLSecrets()
		vars, other.vars = theirs.With(vars...), other.vars.With(mine...)
	}
	if e.byID[id] == nil || !req.GetKeepExisting() {
		e.byID[id] = &environment{vars: vars.ForChild().Without(git.RepositoryVariables...), extendsHost: given == nil || given.GetExtendsHost(), used: time.Now()}
	}
	return nil
}

// FindOrOwn is for work that must not wait for variables that a restart has lost.
func (e *Environments) FindOrOwn(id string) environ.Env {
	env, err := e.Find(id)
	if err != nil {
		env, _ = e.Find("")
	}
	return env
}

// Find returns the variables kept under id. The empty id is the host's own.
func (e *Environments) Find(id string) (environ.Env, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	env := e.byID[id]
	if id == "" || env == nil && strings.HasPrefix(id, environ.OptionalPrefix) {
		return e.own()
	} else if env == nil {
		return nil, apierr.New(apierr.EnvironmentMissing, "the host no longer has the caller's variables; supply them again")
	}
	if env.used = time.Now(); !env.extendsHost {
		return env.vars, nil
	}
	own, err := e.own()
	return own.With(env.vars...), err
}
