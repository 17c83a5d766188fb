package host

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/base/umask"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/sealed"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

const (
	// environmentLife is longer than any work may wait.
	environmentLife = 14 * 24 * time.Hour
	// pruneEvery also spares the disk a write for each use.
	pruneEvery = time.Hour
	// maxSecrets bounds the work of redacting for a task whose token changes with each prompt.
	maxSecrets = 1000
)

// Environments holds callers' variables. They are full of secrets, so they reach the disk only sealed.
type Environments struct {
	// secrets is a directory, or empty.
	secrets string
	// store is nil on a host that keeps variables in memory only.
	store *sealed.Store
	log   *slog.Logger

	mu     sync.Mutex
	byID   map[string]*environment
	pruned time.Time
}

// environment is sealed as a gob, which unlike JSON keeps values that are not UTF-8.
type environment struct {
	Vars environ.Env
	// ExtendsHost means that Vars come on top of the host's own.
	ExtendsHost bool
	// Secrets are all the values that were ever secret for the work, oldest first.
	Secrets []string

	memoryOnly bool
	used       time.Time
}

func newEnvironments(secrets string, store *sealed.Store, log *slog.Logger) (*Environments, error) {
	e := &Environments{secrets: secrets, store: store, log: log, byID: map[string]*environment{}}
	_, err := e.own()
	return e, err
}

// own reads the secrets at each use, so that a changed one needs no restart.
func (e *Environments) own() (environ.Env, error) {
	env, err := withSecrets(environ.Own(), e.secrets)
	return env.ForChild().Without(git.RepositoryVariables...), err
}

func parseEnvironment(given *commonv1.Environment) (*environment, error) {
	var vars environ.Env
	for _, entry := range given.GetVariables() {
		if !bytes.Contains(entry, []byte("=")) || bytes.Contains(entry, []byte{0}) {
			return nil, apierr.Invalid("each variable must be NAME=value, with no NUL byte")
		}
		vars = append(vars, string(entry))
	}
	vars = vars.ForChild().Without(git.RepositoryVariables...)
	if given != nil && given.Umask != nil {
		vars = vars.WithUmask(umask.Mask(given.GetUmask() & 0o777))
	}
	return &environment{
		Vars:        vars,
		ExtendsHost: given == nil || given.GetExtendsHost(),
		Secrets:     redact.Values(vars),
		memoryOnly:  given.GetMemoryOnly(),
		used:        time.Now(),
	}, nil
}

// put returns the names that variables which are lost had, and the new ones lack.
func (e *Environments) put(req *hostv1.PutEnvironmentRequest) (missing []string, _ error) {
	id := req.GetEnvironmentId()
	given, err := parseEnvironment(req.GetEnvironment())
	if err := cmp.Or(ids.Check("environment_id", id), err); err != nil {
		return nil, err
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.prune()
	old, oldNames := e.lookUp(id)
	if old == nil {
		missing = missingNames(oldNames, given.Vars.Names())
	}
	if req.GetValidateOnly() {
		return missing, nil
	}
	otherID := cmp.Or(req.GetSibling(), id)
	if other, _ := e.lookUp(otherID); other != nil && given.share(other) {
		e.keep(otherID, other)
	}
	if old == nil || !req.GetKeepExisting() {
		e.keep(id, given)
	}
	return missing, nil
}

// share has each of two environments redact the other's secrets. Both also get the credentials from
// sources' URLs, which a later command knows nothing of. It reports whether other has changed.
func (env *environment) share(other *environment) bool {
	mine, _ := env.Vars.SplitURLSecrets()
	theirs, _ := other.Vars.SplitURLSecrets()
	env.Vars, other.Vars = theirs.With(env.Vars...), other.Vars.With(mine...)

	added := slices.DeleteFunc(env.Secrets, func(value string) bool { return slices.Contains(other.Secrets, value) })
	all := slices.Concat(other.Secrets, added)
	other.Secrets = all[max(0, len(all)-maxSecrets):]
	env.Secrets = slices.Clone(other.Secrets)
	return len(added) > 0 || len(mine) > 0
}

// ofOneSession matches the variables that differ from one terminal to the next.
var ofOneSession = regexp.MustCompile(`^(_|OLDPWD|PWD|SHLVL|COLORTERM|COLUMNS|LINES|WINDOWID|STY|SSH_(CLIENT|CONNECTION|TTY)|` +
	`RECOUP_(CALLERS|PROCESS|TASK_ID)|(TERM|TMUX|ITERM|KITTY|WEZTERM|VTE|VSCODE|XDG_SESSION)\w*)$`)

func missingNames(had, has []string) []string {
	return slices.DeleteFunc(had, func(name string) bool { return slices.Contains(has, name) || ofOneSession.MatchString(name) })
}

// lookUp returns an environment, or else the names that it had before it was lost. It needs e.mu.
func (e *Environments) lookUp(id string) (_ *environment, lostNames []string) {
	if env := e.byID[id]; env != nil || e.store == nil || ids.Check("", id) != nil {
		return env, nil
	}
	record, env := e.store.Load(id), new(environment)
	if gob.NewDecoder(bytes.NewReader(record.Values)).Decode(env) != nil {
		return nil, record.Names
	}
	env.used = time.Now()
	e.byID[id] = env
	e.store.Touch(id, env.used)
	return env, nil
}

// keep needs e.mu.
func (e *Environments) keep(id string, env *environment) {
	e.byID[id] = env
	if e.store == nil {
		return
	}
	record := sealed.Record{Names: env.Vars.Names()}
	if !env.memoryOnly {
		var values bytes.Buffer
		_ = gob.NewEncoder(&values).Encode(env) // Strings cannot fail to encode.
		record.Values = values.Bytes()
	}
	// Work must not fail for this. After a restart it waits for its variables, and says so.
	if err := e.store.Save(id, record); err != nil {
		e.log.Warn("a caller's variables are kept in memory only", "error", err)
	}
}

// prune needs e.mu.
func (e *Environments) prune() {
	if time.Since(e.pruned) < pruneEvery {
		return
	}
	e.pruned = time.Now()
	oldest := e.pruned.Add(-environmentLife)
	maps.DeleteFunc(e.byID, func(_ string, env *environment) bool { return env.used.Before(oldest) })
	if e.store != nil {
		e.store.Prune(oldest)
	}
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
	env, _ := e.lookUp(id)
	switch {
	case id == "", env == nil && strings.HasPrefix(id, environ.OptionalPrefix):
		return e.own()
	case env == nil:
		return nil, apierr.New(apierr.EnvironmentMissing, "the host no longer has the caller's variables; supply them again")
	case time.Since(env.used) > pruneEvery:
		env.used = time.Now()
		if e.store != nil {
			e.store.Touch(id, env.used)
		}
	}
	vars := env.Vars.WithFormerSecrets(env.Secrets)
	if !env.ExtendsHost {
		return vars, nil
	}
	own, err := e.own()
	return own.With(vars...), err
}
